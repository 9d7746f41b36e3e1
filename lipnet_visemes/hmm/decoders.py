"""The choice of decoder, and how to get k2."""

import platform
import re
import sys

import torch

from lipnet_visemes.errors import InputError, check_choice
from lipnet_visemes.libraries import is_installed

DECODERS = ("auto", "k2", "viterbi")


def k2_advice() -> str:
    """A k2 wheel is for one torch, CUDA and Python. Its name holds a build date, so the command looks that up."""
    cuda = torch.version.cuda if sys.platform == "linux" else None
    page = f"https://k2-fsa.github.io/k2/{'cuda' if cuda else 'cpu'}.html"
    build = f"{f'cuda{cuda}' if cuda else 'cpu'}.torch{torch.__version__.split('+')[0]}-cp3{sys.version_info.minor}"
    system = {"darwin": "macosx", "win32": "win"}.get(sys.platform, "linux")
    rest = '[^"<> ]*'
    link = f"https://{rest}{build.replace('.', '[.]')}-{rest}{system}{rest}{platform.machine().lower()}[.]whl"
    return (
        f"The k2 wheel for this environment has {build} in its name. To install it:\n"
        f"  {sys.executable} -m pip install graphviz \"$(curl -sL {page} | grep -oE '{link}' | sort | tail -1)\"\n"
        f"If that finds none, {page} lists the versions of torch that have one."
    )


def k2_problem() -> str | None:
    """Why k2 cannot be used, if it cannot."""
    if not is_installed("k2"):
        return "k2 is not installed"
    try:
        import k2
    except Exception as error:  # a build for another torch fails in many ways
        cause = re.sub(r"[.:]$", "", (str(error).strip() or repr(error)).splitlines()[0])
        return f"k2 is installed but does not load ({cause})"
    return None if hasattr(k2, "intersect_dense_pruned") else f"k2 is hidden by {k2.__file__}, which is not the library"


def choose_decoder(name: str) -> str:
    """`k2` or `viterbi`. `auto` is k2 where that works."""
    check_choice("decoder", name, DECODERS)
    problem = None if name == "viterbi" else k2_problem()
    if name == "k2" and problem:
        raise InputError(
            f"{problem}. Use the viterbi decoder, which gives the same words, or install k2.\n{k2_advice()}"
        )
    return "viterbi" if name == "viterbi" or problem else "k2"
