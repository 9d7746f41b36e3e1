"""Run the experiment that some settings describe. Both `train.py` and `train` in Python come here."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from lipnet_visemes.configuration import comparison
from lipnet_visemes.configuration.building import described, group, setup_of, users_code
from lipnet_visemes.configuration.composing import Request, Settings
from lipnet_visemes.errors import InputError, as_path, listing
from lipnet_visemes.libraries import importing

if TYPE_CHECKING:
    from lipnet_visemes.corpora.corpus import Corpus

_STUDY = "bear2018"
_LEARN_MAPS = "visemes", "compare", _STUDY


def run(settings: Settings, request: Request, corpus: "Corpus | None" = None, runs: Path = Path("runs")) -> Path | None:
    """Returns the run folder, on the machine that wrote it. Without `out`, that is a folder in `runs`.

    The settings were composed from the request. The corpus is read from them, unless it is given.
    """
    with importing():
        from lipnet_visemes.hmm.decoders import choose_decoder

        choose_decoder(settings["decoder"])
        from lipnet_visemes.training.launch import launch  # after that check, since Lightning takes seconds to import

        experiment = group(settings, "experiment").func.__module__.rpartition(".")[2]

    clustering = settings["callbacks"].get("clustering")
    is_asked = isinstance(clustering, dict) and (
        clustering.get("method") or clustering.get("size") not in ("auto", None)
    )
    if is_asked and not (experiment in _LEARN_MAPS and settings.get("compare", {}).get("maps", True)):
        raise InputError("a clusterer or a size does nothing here, since this experiment learns no map")
    if "compare" in settings:
        settings["compare"].pop("given", None)
        settings["compare"]["members"] = members = comparison.members(settings["compare"]["models"], request)
        for member in members.values():  # a launcher may have chosen the device
            member["trainer"]["devices"] = settings["trainer"]["devices"]
    lead = partial(_lead, settings, corpus, runs)
    if experiment == _STUDY:  # its jobs have a device each
        return lead()
    return launch(_placement(settings), lead)


def _placement(settings: Settings) -> Settings:
    return {key: value for key, value in group(settings, "trainer").items() if key not in ("logger", "callbacks")}


def _identity(settings: Settings) -> Settings:
    """The settings, less those that only say where the work is done and kept."""
    places = {"trainer": settings["trainer"] | {"devices": None}, "study": settings["study"] | {"slurm": None}}
    if members := settings.get("compare", {}).get("members"):
        places["compare"] = settings["compare"] | {"members": {label: _identity(x) for label, x in members.items()}}
    return settings | places | {"out": None, "cache": None}


def _lead(settings: Settings, corpus: "Corpus | None", runs: Path) -> Path:
    from lipnet_visemes.data.journal import Journal
    from lipnet_visemes.report.summary import print_results
    from lipnet_visemes.store.cache import digest
    from lipnet_visemes.store.places import remember_corpus, shareable_settings
    from lipnet_visemes.store.run import Run, RunWriter, file_name

    recorded, options = described(settings), dict(settings.get("compare", {}))
    identity, setups = digest(_identity(recorded)), {}
    for label, member in options.get("members", {"": settings}).items():
        setups[label] = setup_of(member, corpus)
        corpus = setups[label].corpus
    setup, *_ = setups.values()
    if options.pop("models", None):
        options["members"] = setups
    code = [text for member in setups.values() for text in users_code(member) if text]
    name = f"{file_name(setup.corpus.name)}-{(digest(identity, code) if code else identity)[:8]}"
    out = runs / name if settings["out"] is None else as_path(settings["out"])
    writer = RunWriter(out, identity)
    writer.about["plugins"] = digest(code)
    with writer:
        config = yaml.safe_dump(shareable_settings(recorded), sort_keys=False, allow_unicode=True)
        (writer.folder / "config.yaml").write_text(config, "utf-8")
        group(settings, "experiment")(setup, writer, Journal(), **options)
        remember_corpus(identity, recorded["corpus"])
        writer.publish()
    print_results(Run(out))
    if failures := writer.about.get("failures"):
        advice = " The same command retries only them" if "study" in writer.about else ""
        raise InputError(f"{out} lacks what these jobs were to give: {listing(failures)}.{advice}")
    return out
