"""Any models and units on the same splits, for seen and unseen speakers and for several amounts of data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lipnet_visemes.corpora.splits import Split, by_speaker
from lipnet_visemes.errors import InputError, as_list, check_choice, check_number, check_switch
from lipnet_visemes.experiments.fixed_split import recognise, visemes
from lipnet_visemes.experiments.parts import Parts
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.store.run import RunWriter, file_name

_UNSEEN_SHARE = 5  # one speaker in so many, where none is named


def _splits(setup: Setup, protocols: Sequence[str], writer: RunWriter) -> dict[str, Split]:
    split, speakers = setup.split, list(by_speaker(setup.split.chosen(setup.corpus)))
    splits = {"seen": replace(split, speakers=speakers, test_speakers=None)}
    if len(speakers) > 1:
        drawn = sorted(np.random.default_rng(setup.seed).permutation(speakers)[::_UNSEEN_SHARE].tolist())
        splits["unseen"] = split if split.test_speakers else replace(split, test_speakers=drawn)
    elif "seen" not in protocols:
        raise InputError("unseen speakers need a corpus of two speakers or more")
    elif "unseen" in protocols:
        writer.about["notes"].append("There is one speaker, so none can be unseen.")
    return {name: own for name, own in splits.items() if name in protocols}


def run(
    setup: Setup,
    writer: RunWriter,
    members: Mapping[str, Setup],
    protocols: Sequence[str] = ("seen", "unseen"),
    shares: Sequence[float] = (0.25, 0.5),
    maps: bool = True,
) -> None:
    """Every member gets the corpus, the split and the seed of `setup`. With `maps`, each learns a map too."""
    check_switch("compare.maps", maps)
    for protocol in as_list(protocols) or [None]:
        check_choice("compare.protocols", protocol, ("seen", "unseen"))
    for share in (shares := as_list(shares or [])):
        check_number("compare.shares", share, 1e-4, 1)
    parts, names = Parts(writer, "compare"), [own.model.name for own in members.values()]
    for protocol, split in _splits(setup, as_list(protocols), writer).items():
        for n, (label, member) in enumerate(members.items()):
            own = replace(member, corpus=setup.corpus, split=replace(split, train_share=1), seed=setup.seed)
            name = f"{names[n]}{names[: n + 1].count(names[n]) if names.count(names[n]) > 1 else ''}-{protocol}"
            parts.run(name, visemes if maps else recognise, own, label=label, protocol=protocol, share=1)
            for share in sorted(set(shares) - {1}):
                less = replace(own, split=replace(split, train_share=share))
                parts.run(
                    file_name(f"{name}-{100 * share:g}"), recognise, less, label=label, protocol=protocol, share=share
                )
    parts.finish()
