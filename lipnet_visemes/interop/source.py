"""Read a run's corpus again."""

import inspect
import re
from dataclasses import replace
from typing import Any

from lipnet_visemes import plugins
from lipnet_visemes.corpora.corpus import Corpus, Utterance, checked
from lipnet_visemes.corpora.splits import SPLIT_KEYS, Split
from lipnet_visemes.errors import InputError
from lipnet_visemes.store.places import located
from lipnet_visemes.store.run import SPLIT, Run


def corpus_of_run(run: Run, changes: dict[str, Any], trust: plugins.Trust) -> tuple[Corpus, Split]:
    """With `changes` to its `corpus` keys. A reader of the user's must be trusted."""
    if not run.about.get("corpus"):
        raise InputError(f"{run.folder}: has no corpus, since its models were imported")
    with run.checked():
        keys = run.settings()["corpus"]
        if not (reader := keys.pop("_target_")):
            raise InputError(f"{run.folder}: its corpus was made in Python, so cannot be read again")
        if reader.startswith("lipnet_visemes.") and not re.fullmatch(r"lipnet_visemes\.corpora\.\w+\.read", reader):
            raise InputError(f"the run names {reader}, which is not a reader")
        read, keys = plugins.find(reader, trust), located(run.about["settings"], keys, changes.get("root")) | changes
        split = Split(**{key: keys.pop(key) for key in SPLIT_KEYS if key in keys})
    try:
        inspect.signature(read).bind(**keys)
    except TypeError as error:
        raise InputError(f"the run's corpus reader cannot be called: {error}") from error
    return checked(read(**keys)), split


def utterances_of(run: Run, part: Run, corpus: Corpus, split: Split) -> list[Utterance]:
    """Those that the `part` of the run used, on the sides that it had them. A study's have no sides."""
    if "study" in run.about:
        return split.chosen(corpus)
    sides = {row["id"]: row["side"] for row in part.table(SPLIT, "id", "side")}
    return [replace(u, side=sides[u.id]) for u in split.chosen(corpus) if u.id in sides]
