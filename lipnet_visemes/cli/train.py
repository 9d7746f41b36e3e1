"""The main job under Hydra: turn the config into objects, and run the experiment."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

import lipnet_visemes
from lipnet_visemes.cli import sweeps
from lipnet_visemes.errors import InputError, as_list, as_path, listing, plain_errors

if TYPE_CHECKING:
    from lipnet_visemes.experiments.setup import Setup

_PACKAGE = Path(lipnet_visemes.__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel, or in a clone
_PATH_KEYS = {"corpus.root", "corpus.test", "language.lexicon", "language.arpa", "out", "cache"}


def _build(node: Any) -> Any:
    """Instantiate a `_target_`, letting its own complaint through."""
    try:
        return hydra.utils.instantiate(node, _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, InputError | OSError):
            raise error.__cause__ from None
        raise InputError(str(error)) from error


def build_setup(config: DictConfig) -> "Setup":
    from lipnet_visemes.corpora.splits import Split
    from lipnet_visemes.experiments.setup import Setup
    from lipnet_visemes.store.cache import Cache
    from lipnet_visemes.visemes.maps import load_units

    values: Any = OmegaConf.to_container(config, resolve=True)
    split = Split(**{field.name: values["corpus"].pop(field.name) for field in fields(Split)})
    callbacks = {name: _build(node) for name, node in values["callbacks"].items()}
    if not (callbacks.get("clustering") and callbacks.get("evaluation")):
        raise InputError("the experiments need callbacks.clustering and callbacks.evaluation")
    return Setup(
        **{
            key: _build(values[key])
            for key in ("features", "language", "validation", "model", "training", "trainer", "study")
        },
        **{key: values[key] for key in ("decoder", "beam", "tracker", "seed")},
        units=[load_units(str(name)) for name in as_list(values["units"])],
        clustering=callbacks.pop("clustering"),
        evaluation=callbacks.pop("evaluation"),
        callbacks=[callback for callback in callbacks.values() if callback],
        cache=Cache(None if values["cache"] is None else as_path(values["cache"])),
        split=split,
        corpus=_build(values["corpus"]),
    )


def run(config: DictConfig, runs: Path = Path("runs")) -> Path | None:
    """Run the experiment that a composed config describes. Returns the run folder, on the machine that wrote it.

    Without `out`, that is a folder in `runs`.
    """
    from lipnet_visemes.hmm.decoders import choose_decoder

    values: Any = OmegaConf.to_container(config, resolve=True)
    choose_decoder(values["decoder"])
    from lipnet_visemes.training.launch import launch  # after that check, since Lightning takes seconds to import

    values.pop("runs_in_sweep", None)
    lead = partial(_lead, values, runs)
    return (
        lead() if hasattr(_build(values["experiment"]).func, "has_workers") else launch(_build(values["trainer"]), lead)
    )


def _identity(values: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those that only say where the work is done and kept."""
    places = {"trainer": values["trainer"] | {"devices": None}, "study": values["study"] | {"slurm": None}}
    return values | places | {"out": None, "cache": None}


def _lead(values: dict[str, Any], runs: Path) -> Path:
    from lipnet_visemes.report.page import write_report
    from lipnet_visemes.report.summary import print_results
    from lipnet_visemes.store.cache import digest
    from lipnet_visemes.store.run import Run, RunWriter

    config = OmegaConf.create(values)
    settings = digest(_identity(values))
    setup = build_setup(config)
    out = runs / f"{setup.corpus.name}-{settings[:8]}" if config.out is None else as_path(config.out)
    with RunWriter(out, settings) as writer:
        (writer.folder / "config.yaml").write_text(OmegaConf.to_yaml(values), "utf-8")
        _build(config.experiment)(setup, writer)
        writer.write_summary()
        with writer.stage("report"):
            write_report(Run(writer.folder))
        writer.publish()
    print_results(Run(out))
    if failures := writer.about.get("failures"):
        raise InputError(
            f"{out} lacks what these jobs were to give: {listing(failures)}. The same command retries only them"
        )
    return out


def _quoted(argument: str, sweeping: bool) -> str:
    """Keep a path as it was typed. Hydra's grammar would refuse accents and brackets, and read `1e3` as 1000."""
    key, _, value = argument.partition("=")
    if not value or key.startswith("-") or value[0] in "'\"[{" or value == "null" or "${" in value:
        return argument
    try:
        OverridesParser.create().parse_override(argument)
        if key not in _PATH_KEYS or sweeping:
            return argument
    except HydraException:
        pass
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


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


def main(argv: Sequence[str]) -> None:
    @hydra.main(str(CONF), "config", version_base="1.3")
    def job(config: DictConfig) -> float | None:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            return sweeps.job(config, run)
        with plain_errors():
            run(config)
        return None

    arguments = sorted(
        (own for own in argv if own != "sweep=null"), key=_is_multirun, reverse=True
    )  # as argparse needs
    sweeping = any(_is_multirun(own) or own.startswith(("sweep=", "hydra.mode=MULTIRUN")) for own in arguments)
    if "sweep=optuna" in arguments and not find_spec("optuna"):
        sys.exit("error: sweep=optuna needs Hydra's Optuna plugin: pip install hydra-optuna-sweeper")
    arguments = [_quoted(argument, sweeping) for argument in arguments]
    sys.argv[1:] = [own for argument in arguments for own in _sweep_folder(argument)] if sweeping else arguments
    with plain_errors():
        job()
