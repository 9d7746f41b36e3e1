"""The main job under Hydra: turn the config into objects, and run the experiment."""

import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from lipnet_visemes.cli import sweeps
from lipnet_visemes.cli.config import CONF, build, composed, quoted
from lipnet_visemes.errors import InputError, as_list, as_path, listing, plain_errors

if TYPE_CHECKING:
    from lipnet_visemes.corpora.corpus import Corpus
    from lipnet_visemes.experiments.setup import Setup


_OF_A_MODEL = r"\+*(model|training)\."
_GIVEN = "compare.given."  # where such overrides wait, since the whole command's model may lack their keys


def build_setup(config: DictConfig, corpus: "Corpus | None" = None) -> "Setup":
    from lipnet_visemes.corpora.splits import SPLIT_KEYS, Split
    from lipnet_visemes.experiments.setup import Setup
    from lipnet_visemes.store.cache import Cache
    from lipnet_visemes.visemes.maps import load_units

    values: Any = OmegaConf.to_container(config, resolve=True)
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


def _members(entries: Any, overrides: Sequence[str]) -> dict[str, Any]:
    """The config of each model to compare, as `experiment=recognise` would have it with the entry's own overrides.

    An override of the whole command applies to each model that has its key.
    """
    given = [
        re.sub(rf"^\+*({re.escape(_GIVEN)})?", "", own)
        for own in overrides
        if re.match(_OF_A_MODEL, own) or _GIVEN in own
    ]
    others = rf"[+~]*((experiment|model|sweep|out|runs_in_sweep)=|compare\.|hydra)|{_OF_A_MODEL}"
    shared, unused = [own for own in overrides if not re.match(others, own)], set(given)
    if not (entries := list(map(str, as_list(entries or [])))) or len(set(entries)) < len(entries):
        raise InputError("compare.models must name at least one model, and none twice")
    members: dict[str, Any] = {}
    for entry in entries:
        name, *own = entry.split() or [""]
        if any(word.startswith(("corpus", "seed=", "trainer.devices", "trainer.num_nodes")) for word in own):
            raise InputError(f"compare.models: {entry!r} sets what all the models must share")
        common = ["experiment=recognise", f"model={name}", *shared]
        keys = OmegaConf.create(composed(common))
        fitting = [x for x in given if OmegaConf.select(keys, x.partition("=")[0], default=_GIVEN) != _GIVEN]
        members[entry], unused = (
            composed([*common, *fitting, *map(quoted, own)]) | {"cache": None},
            unused - set(fitting),
        )
        members[entry]["trainer"]["devices"] = None
    if unused:
        raise InputError(f"none of compare.models has the key of {listing(sorted(unused))}")
    return members


def run(config: DictConfig, runs: Path = Path("runs"), overrides: Sequence[str] = ()) -> Path | None:
    """Run the experiment that a composed config describes. Returns the run folder, on the machine that wrote it.

    Without `out`, that is a folder in `runs`. A comparison needs the `overrides` that gave the config.
    """
    from lipnet_visemes.hmm.decoders import choose_decoder

    values: Any = OmegaConf.to_container(config, resolve=True)
    choose_decoder(values["decoder"])
    from lipnet_visemes.training.launch import launch  # after that check, since Lightning takes seconds to import

    values.pop("runs_in_sweep", None)
    if "compare" in values:
        values["compare"]["members"] = _members(values["compare"]["models"], overrides)
    lead = partial(_lead, values, runs)
    return (
        lead() if hasattr(build(values["experiment"]).func, "has_workers") else launch(build(values["trainer"]), lead)
    )


def _identity(values: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those that only say where the work is done and kept."""
    places = {"trainer": values["trainer"] | {"devices": None}, "study": values["study"] | {"slurm": None}}
    return values | places | {"out": None, "cache": None}


def _placed(member: dict[str, Any], whole: dict[str, Any]) -> DictConfig:
    trainer = member["trainer"] | {key: value for key, value in whole["trainer"].items() if key == "devices"}
    return OmegaConf.create(member | {"cache": whole["cache"], "trainer": trainer})


def _lead(values: dict[str, Any], runs: Path) -> Path:
    from lipnet_visemes.report.page import write_report
    from lipnet_visemes.report.summary import print_results
    from lipnet_visemes.store.cache import digest
    from lipnet_visemes.store.run import Run, RunWriter

    config = OmegaConf.create(values)
    settings = digest(_identity(values))
    more = {key: value for key, value in values.get("compare", {}).items() if key not in ("models", "given")}
    first, *others = (_placed(own, values) for own in more.get("members", {"": values}).values())
    setup = build_setup(first)
    if more:
        more["members"] = dict(
            zip(more["members"], [setup, *(build_setup(own, setup.corpus) for own in others)], strict=True)
        )
    out = runs / f"{setup.corpus.name}-{settings[:8]}" if config.out is None else as_path(config.out)
    with RunWriter(out, settings) as writer:
        (writer.folder / "config.yaml").write_text(OmegaConf.to_yaml(values), "utf-8")
        build(config.experiment)(setup, writer, **more)
        writer.write_summary()
        with writer.stage("report"):
            write_report(Run(writer.folder))
        writer.publish()
    print_results(Run(out))
    if failures := writer.about.get("failures"):
        raise InputError(
            f"{out} lacks what these jobs were to give: {listing(failures)}."
            + " The same command retries only them" * ("study" in writer.about)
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
    if "sweep=optuna" in arguments and not find_spec("optuna"):
        sys.exit("error: sweep=optuna needs Hydra's Optuna plugin: pip install hydra-optuna-sweeper")
    arguments = [quoted(argument, sweeping) for argument in arguments]
    if "experiment=compare" in arguments:
        arguments = [f"++{_GIVEN}{own.lstrip('+')}" if re.match(_OF_A_MODEL, own) else own for own in arguments]
    sys.argv[1:] = [own for argument in arguments for own in _sweep_folder(argument)] if sweeping else arguments
    with plain_errors():
        job()
