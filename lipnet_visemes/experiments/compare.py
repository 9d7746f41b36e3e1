"""Any models and units on the same splits, for seen and unseen speakers and for several amounts of data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lipnet_visemes import processes
from lipnet_visemes.corpora.corpus import TEST, TRAIN
from lipnet_visemes.corpora.splits import Split, by_speaker
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.errors import InputError, as_list, check_choice, check_number, check_switch
from lipnet_visemes.experiments import recognise, visemes
from lipnet_visemes.experiments.parts import join_parts, run_part
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.report.compare import write_compare
from lipnet_visemes.store.run import RunWriter, file_name

_UNSEEN_SHARE = 5  # one speaker in so many, where none is named


def _splits(setup: Setup, protocols: Sequence[str], journal: Journal) -> dict[str, Split]:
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
        journal.note(f"No {name} speakers are tested, since {cause}.")
    return {name: chosen for name, chosen in splits.items() if name in protocols}


def run(
    setup: Setup,
    writer: RunWriter,
    journal: Journal,
    members: Mapping[str, Setup],
    protocols: Sequence[str],
    shares: Sequence[float],
    maps: bool,
) -> None:
    """The members share the corpus, the split and the seed of `setup`. With `maps`, each learns a map too."""
    check_switch("compare.maps", maps)
    for protocol in as_list(protocols) or [None]:
        check_choice("compare.protocols", protocol, ("seen", "unseen"))
    for share in (shares := as_list(shares or [])):
        check_number("compare.shares", share, 1e-4, 1)
    writer.about |= {"experiment": "compare", "parts": {}}
    models = [member.estimator.model.name for member in members.values()]
    names = [
        f"{name}{models[: n + 1].count(name)}" if models.count(name) > 1 else name for n, name in enumerate(models)
    ]
    for protocol, split in _splits(setup, as_list(protocols), journal).items():
        for name, (label, member) in zip(names, members.items(), strict=True):
            for share in 1, *sorted(set(shares) - {1}):
                shared = replace(member, split=replace(split, train_share=max(share * split.train_share, 1e-4)))
                part = file_name(f"{name}-{protocol}" if share == 1 else f"{name}-{protocol}-{100 * share:g}")
                experiment = visemes.run if maps and share == 1 else recognise.run
                try:
                    run_part(part, experiment, shared, writer, system=name, label=label, protocol=protocol, share=share)
                except InputError as error:
                    if not writer.about["parts"] or processes.count() > 1:  # the others may be waiting inside it
                        raise
                    writer.about.setdefault("failures", {})[part] = str(error)
    join_parts(writer, journal)
    writer.finish(journal.notes, journal.problems, write_compare)
