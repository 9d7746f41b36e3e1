"""`train`, under Hydra."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig

from lipnet_visemes import running
from lipnet_visemes.cli import sweeps
from lipnet_visemes.configuration.composing import Request, explained, settings_of
from lipnet_visemes.configuration.overrides import prepared
from lipnet_visemes.defaults import CONF
from lipnet_visemes.errors import InputError, plain_errors
from lipnet_visemes.libraries import is_installed


def _run(config: DictConfig, runs: Path = Path("runs")) -> Path | None:
    request = Request(list(HydraConfig.get().overrides.task))
    return running.run(settings_of(config, request), request, runs=runs)


def _sweep_folder(argument: str) -> list[str]:
    """An `out` that is the same for all jobs is the sweep's own folder, which gets a run for each."""
    key, _, value = argument.partition("=")
    if key.lstrip("+") != "out" or value in ("", "null") or re.search(r"\$\{(hydra:|[^:}]*\})", value):
        return [argument]
    override = OverridesParser.create().parse_override(argument)
    if override.is_sweep_override():
        return [argument]
    folder = os.path.expanduser(str(override.value()) if value[0] in "'\"" else value)  # noqa: PTH111
    return [f"hydra.sweep.dir={QuotedString(folder, Quote.single).with_quotes()}", "+runs_in_sweep=true"]


def _is_multirun(argument: str) -> bool:
    return argument == "-m" or (len(argument) > 2 and "--multirun".startswith(argument))


@contextmanager
def _hydras_errors(arguments: Sequence[str]) -> Iterator[None]:
    """Have Hydra raise what it would print and exit on, so that it can be put in this program's terms."""
    os.environ.setdefault("HYDRA_FULL_ERROR", "1")
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"{error.override!r} is not key=value; a value with a space needs quotes") from error
    except HydraException as error:
        raise explained(error, arguments) from error


def main(argv: Sequence[str]) -> None:
    @hydra.main(str(CONF), "config", version_base="1.3")
    def job(config: DictConfig) -> float | None:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            return sweeps.job(config, _run)
        with plain_errors():
            _run(config)
        return None

    arguments = sorted((word for word in argv if word != "sweep=null"), key=_is_multirun, reverse=True)  # for argparse
    sweeping = any(_is_multirun(word) or word.startswith(("sweep=", "hydra.mode=MULTIRUN")) for word in arguments)
    if "sweep=optuna" in arguments and not is_installed("optuna"):
        sys.exit("error: sweep=optuna needs Hydra's Optuna plugin: pip install hydra-optuna-sweeper")
    with plain_errors():
        arguments = prepared(arguments, sweeping)
        if sweeping:
            arguments = [word for argument in arguments for word in _sweep_folder(argument)]
        sys.argv[1:] = arguments  # Hydra reads them from nowhere else
        with _hydras_errors(arguments):
            job()
