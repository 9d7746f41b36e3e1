"""The main job under Hydra: turn the config into objects, and run the experiment."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from lipnet_visemes.cli import comparison, sweeps
from lipnet_visemes.cli.config import CONF, build, explained, quoted, settings_of
from lipnet_visemes.cli.keys import check_arguments
from lipnet_visemes.errors import InputError, as_list, as_path, listing, plain_errors
from lipnet_visemes.libraries import is_installed

if TYPE_CHECKING:
    from lipnet_visemes.corpora.corpus import Corpus
    from lipnet_visemes.experiments.setup import Setup


def build_setup(config: DictConfig, corpus: "Corpus | None" = None) -> "Setup":
    from lipnet_visemes.corpora.splits import SPLIT_KEYS, Split
    from lipnet_visemes.experiments.setup import Setup
    from lipnet_visemes.store.cache import Cache
    from lipnet_visemes.visemes.maps import load_units

    values: Any = OmegaConf.to_container(config, resolve=True)
    for group in values:
        check_arguments(values, group, SPLIT_KEYS if group == "corpus" else ())
    split = Split(**{key: values["corpus"].pop(key) for key in SPLIT_KEYS})
    callbacks = {name: build(node) for name, node in values["callbacks"].items()}
    if not (callbacks.get("clustering") and callbacks.get("evaluation")):
        raise InputError("the experiments need callbacks.clustering and callbacks.evaluation")
    return Setup(
        **{
            key: build(values[key])
            for key in (
                "features",
                "language",
                "validation",
                "model",
                "training",
                "trainer",
                "study",
                "tracking",
                "copies",
                "report",
            )
        },
        **{key: values[key] for key in ("decoder", "beam", "tracker", "seed")},
        units=[load_units(str(name)) for name in as_list(values["units"])],
        clustering=callbacks.pop("clustering"),
        evaluation=callbacks.pop("evaluation"),
        callbacks=[callback for callback in callbacks.values() if callback],
        cache=Cache(None if values["cache"] is None else as_path(values["cache"])),
        split=split,
        corpus=corpus or build(values["corpus"]),
    )


def run(config: DictConfig, runs: Path = Path("runs"), overrides: Sequence[str] = ()) -> Path | None:
    """Run the experiment that a composed config describes. Returns the run folder, on the machine that wrote it.

    Without `out`, that is a folder in `runs`. A comparison needs the `overrides` that gave the config.
    """
    values = settings_of(config)
    from lipnet_visemes.hmm.decoders import choose_decoder

    choose_decoder(values["decoder"])
    from lipnet_visemes.training.launch import launch  # after that check, since Lightning takes seconds to import

    values.pop("runs_in_sweep", None)
    if "compare" in values:
        values["compare"]["members"] = comparison.members(values["compare"]["models"], overrides)
    lead = partial(_lead, values, runs)
    return (
        lead() if hasattr(build(values["experiment"]).func, "has_workers") else launch(build(values["trainer"]), lead)
    )


def _identity(values: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those that only say where the work is done and kept."""
    places = {"trainer": values["trainer"] | {"devices": None}, "study": values["study"] | {"slurm": None}}
    return values | places | {"out": None, "cache": None}


def _lead(values: dict[str, Any], runs: Path) -> Path:
    from lipnet_visemes.report.page import write_report
    from lipnet_visemes.report.summary import print_results
    from lipnet_visemes.store.cache import digest
    from lipnet_visemes.store.places import remember_corpus, shareable_settings
    from lipnet_visemes.store.run import Run, RunWriter

    config = OmegaConf.create(values)
    settings = digest(_identity(values))
    more = {key: value for key, value in values.get("compare", {}).items() if key not in ("models", "given")}
    first, *others = (comparison.placed(own, values) for own in more.get("members", {"": values}).values())
    setup = build_setup(first)
    if more:
        more["members"] = dict(
            zip(more["members"], [setup, *(build_setup(own, setup.corpus) for own in others)], strict=True)
        )
    out = runs / f"{setup.corpus.name}-{settings[:8]}" if config.out is None else as_path(config.out)
    with RunWriter(out, settings) as writer:
        (writer.folder / "config.yaml").write_text(OmegaConf.to_yaml(shareable_settings(values)), "utf-8")
        build(config.experiment)(setup, writer, **more)
        writer.write_summary()
        with writer.stage("report"):
            write_report(Run(writer.folder))
        remember_corpus(settings, values["corpus"])
        writer.publish()
    print_results(Run(out))
    if failures := writer.about.get("failures"):
        raise InputError(
            f"{out} lacks what these jobs were to give: {listing(failures)}."
            + (" The same command retries only them" if "study" in writer.about else "")
        )
    return out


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
        own = partial(run, overrides=list(HydraConfig.get().overrides.task))
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            return sweeps.job(config, own)
        with plain_errors():
            own(config)
        return None

    arguments = sorted(
        (own for own in argv if own != "sweep=null"), key=_is_multirun, reverse=True
    )  # as argparse needs
    sweeping = any(_is_multirun(own) or own.startswith(("sweep=", "hydra.mode=MULTIRUN")) for own in arguments)
    if "sweep=optuna" in arguments and not is_installed("optuna"):
        sys.exit("error: sweep=optuna needs Hydra's Optuna plugin: pip install hydra-optuna-sweeper")
    with plain_errors():
        arguments = [quoted(argument, sweeping) for argument in arguments]
        if "experiment=compare" in arguments:
            arguments = list(map(comparison.set_aside, arguments))
        sys.argv[1:] = [own for argument in arguments for own in _sweep_folder(argument)] if sweeping else arguments
        with _hydras_errors(arguments):
            job()
