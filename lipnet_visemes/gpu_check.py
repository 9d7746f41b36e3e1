"""Try a GPU's kernels against the CPU's before its first use, and remember the outcome."""

import hashlib
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import torch

from lipnet_visemes import __version__, progress
from lipnet_visemes.folders import default_folder

PASSED = "passed"
_PROGRAM = "lipnet_visemes.hmm.cuda.agreement"
_PATIENCE = 600  # seconds, most of them for compiling


def _identity(device: torch.device) -> str:
    """What the outcome depends on."""
    facts = [torch.cuda.get_device_name(device), __version__, torch.__version__, torch.version.cuda, sys.prefix]
    with suppress(PackageNotFoundError):
        facts.append(version("triton"))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _try(device: torch.device) -> tuple[str, bool]:
    """The outcome, and whether it would be the same again.

    The kernels run in a process of their own, since a fault on a GPU spoils every later call of its process.
    """
    progress.say(f"Checking the kernels on {torch.cuda.get_device_name(device)} against the CPU's.")
    command = [sys.executable, "-P", "-c", f"import sys; sys.path[:] = sys.argv[2:]; import {_PROGRAM} as a; a.main()"]
    try:
        done = subprocess.run(
            [*command, str(device), *sys.path], capture_output=True, text=True, errors="replace", timeout=_PATIENCE
        )
    except subprocess.TimeoutExpired:
        return f"they did not finish in {_PATIENCE} s", True
    lines = (done.stdout if done.returncode == 0 else done.stderr).strip().splitlines()
    if done.returncode == 0 and lines:
        return lines[-1], True
    is_passing = done.returncode in (-2, -9, -15) or any(cause in done.stderr for cause in ("out of memory", "busy"))
    errors = [line for line in lines if "Error" in line] or lines or [f"status {done.returncode}"]
    return f"they failed ({errors[-1].strip()[:300]})", not is_passing


def outcome(device: torch.device, again: bool = False) -> str:
    """PASSED, or what went wrong."""
    path = default_folder() / "gpus" / f"{_identity(device)}.txt"
    with suppress(OSError, ValueError):
        if not again and (remembered := path.read_text("utf-8")).endswith("\n"):
            return remembered.strip()
    verdict, lasting = _try(device)
    with suppress(OSError):
        if lasting:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{verdict}\n", "utf-8")
    return verdict


@cache
def problem(device: torch.device) -> str | None:
    """Why the GPU cannot be trusted, if it cannot."""
    if (verdict := outcome(device)) == PASSED:
        return None
    name = torch.cuda.get_device_name(device)
    return f"the kernels cannot be used on {name}: {verdict}. `lipnet-visemes doctor` checks them again"
