"""What `train.py` does, from Python."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipnet_visemes import plugins, running
from lipnet_visemes.configuration.building import corpus_of, split_of
from lipnet_visemes.configuration.composing import Request, composed
from lipnet_visemes.configuration.keywords import dotted, request_of
from lipnet_visemes.configuration.overrides import key_of, prepared
from lipnet_visemes.corpora.corpus import Corpus, checked
from lipnet_visemes.corpora.splits import SPLIT_KEYS
from lipnet_visemes.errors import InputError, as_list, as_path
from lipnet_visemes.saved_run import SavedRun
from lipnet_visemes.store.cache import digest

if TYPE_CHECKING:
    import pandas as pd


def read_corpus(name: str, root: str | Path | None = None, **keys: Any) -> Corpus:
    """Read a corpus as `corpus=NAME corpus.root=ROOT` would. The keywords are the other `corpus` keys.

    The names are `demo`, `manifest`, `grid`, `kaldi`, `htk`, `avletters` and `avletters2`. The keys that choose the
    split, such as `speakers` and `test_speakers`, are applied when it is trained on.

    >>> read_corpus("demo", talkers=2, sentences=10)
    <Corpus demo: 20 utterances, 2 speakers>
    """
    keys = keys if root is None else {"root": root, **keys}
    settings = composed(Request([f"corpus={name}"], dict(dotted("corpus", keys))))
    split_of(settings)
    return replace(corpus_of(settings), source={"name": name, "keys": settings["corpus"]})


def _request_for(corpus: Corpus) -> Request:
    """The run's `config.yaml` says how the corpus was read, or else has a digest of its texts."""
    if corpus.source:
        keys = {f"corpus.{key}": value for key, value in corpus.source["keys"].items()}
        return Request([f"corpus={corpus.source['name']}"], keys)
    texts = [(u.id, u.speaker, u.words, u.side) for u in corpus.utterances]
    return Request(["corpus=custom"], {"corpus.in_memory": digest(texts)})


def train(corpus: Corpus, *overrides: str, **settings: Any) -> SavedRun:
    """Run an experiment on a corpus, write its run folder, and return that run.

    It has the defaults of `train.py`, and gives the same results. After an interruption, the same call resumes.

    Args:
        corpus: from `read_corpus`, from `Corpus.from_arrays`, or your own.
        overrides: as `train.py` takes them, such as `"model.states=2"`.
        settings: the top-level keys of docs/configuration.md. `experiment`, `features` and `training` take a name.
            Those and the other groups take a dict of the keys inside them. `model` takes a name, or an object such
            as `Triphone(leaves=200)`. `callbacks` may be a list of Lightning's. There are also short names:
            `split` for the `corpus` keys that choose the test set, `encoder` for your encoder's class, `clusterer`
            and `size` for the map that is learned, `clustering` and `evaluation` for those callbacks' keys, and
            `logger`.

    Raises:
        InputError: for bad data or a bad setting, with the cause.

    For example:

        run = train(corpus, model=Triphone(), units=["phonemes", "lee"], features={"deltas": 1}, out="runs/a")
    """
    if plugins.is_being_found.get():
        raise InputError('importing it would train again; put its call of train under if __name__ == "__main__":')
    if not isinstance(corpus, Corpus):
        raise InputError(f"train takes a Corpus, such as read_corpus gives, and not {corpus!r:.80}")
    if unfit := [override for override in overrides if not isinstance(override, str) or "=" not in override]:
        raise InputError(f"{unfit[0]!r:.80} is not key=value; give a model as model=...")
    corpus, asked = checked(corpus), request_of(settings)
    typed = prepared([*asked.overrides, *overrides])
    source = _request_for(corpus)
    for key in [*map(key_of, typed), *asked.changes]:
        if key.partition(".")[0] in ("sweep", "hydra"):
            raise InputError("for a sweep, call train in a loop, and then merge_runs")
        if key.partition(".")[0] == "corpus" and key.removeprefix("corpus.") not in SPLIT_KEYS:
            raise InputError(f"{key}: the corpus has been read already; give that to read_corpus")
    inherited = {key: value for key, value in source.changes.items() if key not in map(key_of, typed)}
    request = Request([*source.overrides, *typed], inherited | dict(asked.changes))
    if "experiment=compare" in request.overrides:  # its models' keys are for the members
        whole = Request(
            request.overrides, {k: v for k, v in request.changes.items() if not k.startswith(("model.", "training."))}
        )
    else:
        whole = request
    values = composed(whole)
    folder = running.run(values, request, corpus)
    if folder is None:
        raise SystemExit(0)  # one of several processes, whose work is done; the first returns the run
    return SavedRun(folder, cache=values["cache"], trust=_classes(values))


def _classes(value: Any) -> list[Any]:
    """The plug-ins that some settings name. A run that was just trained with them may be opened with them."""
    if isinstance(value, dict):
        modules = [value["_target_"].partition(".")[0]] if isinstance(value.get("_target_"), str) else []
        return modules + [name for inner in value.values() for name in _classes(inner)]
    target = getattr(value, "func", value)
    return [target] if hasattr(target, "__qualname__") else []


def merge_runs(folders: Sequence[str | Path | SavedRun] | str | Path, out: str | Path = "report") -> "pd.DataFrame":
    """Write one report of several runs, as a sweep does, and return its ranking.

    That has a row for each group of runs that differ only in their seed, with the best on validation data first.

        runs = [train(corpus, model=Monophone(states=n), seed=seed) for n in (2, 3) for seed in (0, 1, 2)]
        merge_runs(runs, "report")
    """
    from lipnet_visemes.report.merged import merge

    paths = [as_path(getattr(folder, "folder", folder)) for folder in as_list(folders)]
    return merge(paths, as_path(out)).ranking
