"""Any models and units on the same splits, for seen and unseen speakers and for several amounts of data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lipnet_visemes import processes
from lipnet_visemes.corpora.corpus import TEST, TRAIN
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
    sides = {
        side: {u.speaker for u in splits["seen"].assign(setup.corpus, setup.seed)[0] if u.side == side}
        for side in (TRAIN, TEST)
    }
    if not sides[TRAIN] & sides[TEST]:
        splits = {"unseen": split}
    elif len(speakers) > 1:
        drawn = sorted(np.random.default_rng(setup.seed).permutation(speakers)[::_UNSEEN_SHARE].tolist())
        splits["unseen"] = split if split.test_speakers else replace(split, test_speakers=drawn)
    for name in (name for name in protocols if name not in splits):
        cause = "there is one speaker" if name == "unseen" else "the corpus's own split has none"
        if not splits.keys() & set(protocols):
            raise InputError(f"compare.protocols asks for {name} speakers, but {cause}")
        writer.about["notes"].append(f"No {name} speakers are tested, since {cause}.")
    return {name: own for name, own in splits.items() if name in protocols}


def run(
    setup: Setup,
    writer: RunWriter,
    members: Mapping[str, Setup],
    protocols: Sequence[str] = ("seen", "unseen"),
    shares: Sequence[float] = (0.25, 0.5),
    maps: bool = True,
) -> None:
    """The members share the corpus, the split and the seed of `setup`. With `maps`, each learns a map too."""
    check_switch("compare.maps", maps)
    for protocol in as_list(protocols) or [None]:
        check_choice("compare.protocols", protocol, ("seen", "unseen"))
    for share in (shares := as_list(shares or [])):
        check_number("compare.shares", share, 1e-4, 1)
    parts, names = Parts(writer, "compare"), [own.model.name for own in members.values()]
    for protocol, split in _splits(setup, as_list(protocols), writer).items():
        for n, (label, member) in enumerate(members.items()):
            name = f"{names[n]}{names[: n + 1].count(names[n]) if names.count(names[n]) > 1 else ''}-{protocol}"
            for share in 1, *sorted(set(shares) - {1}):
                own = replace(member, split=replace(split, train_share=max(share * split.train_share, 1e-4)))
                part = name if share == 1 else file_name(f"{name}-{100 * share:g}")
                experiment = visemes if maps and share == 1 else recognise
                try:
                    parts.run(part, experiment, own, share == 1, label=label, protocol=protocol, share=share)
                except InputError as error:
                    if not writer.about["parts"] or processes.count() > 1:  # the others may be waiting inside it
                        raise
                    writer.about.setdefault("failures", {})[part] = str(error)
    parts.finish()
