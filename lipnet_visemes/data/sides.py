"""Screen a fixed split, and cut its folds."""

from collections.abc import Sequence
from typing import NamedTuple

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Utterance
from lipnet_visemes.corpora.splits import Split, cut_folds
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.losses import check_losses
from lipnet_visemes.data.screening import Screen
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.training.data import Fold


class Sides(NamedTuple):
    """The usable utterances. A test utterance that cannot be read stays, and counts as deletions."""

    train: list[Utterance]
    validation: list[Utterance]
    test: list[Utterance]

    @property
    def all(self) -> list[Utterance]:
        return self.train + self.validation + self.test


def screen_sides(
    utterances: Sequence[Utterance], screen: Screen, split: Split, is_drawn: bool, seed: int, journal: Journal
) -> Sides:
    """The utterances have their sides already. If those were drawn at random, copies are put on one side."""
    kept = split.sample(utterances, screen.usable, seed)
    if is_drawn:
        drawn, kept = kept, screen.copies_together(kept)
        if moved := [u.id for u, before in zip(kept, drawn, strict=True) if u.side != before.side]:
            journal.note(
                f"Trained on and not tested, since each is the same recording as a training clip: {listing(moved)}."
            )
    usable = screen.trainable(kept)
    train = split.share([u for u in usable if u.side == TRAIN], seed)
    test = [u for u in kept if u.side == TEST and u.words]
    screen.usable([u for u in kept if not u.words])  # records why they are left out
    if len(train) < 2:
        raise screen.too_few(f"training needs two usable utterances, and there are {len(train)}", utterances)
    skipped = screen.turned_down(utterances)
    lost = {u.id: cause for u, cause in skipped if u.side != TEST}
    check_losses("the training utterances", lost, len(usable), split.max_lost)
    if not test:
        raise InputError("the test set has no utterance with words; check its texts, and corpus.max_per_speaker")
    lost, form = {u.id: cause for u, cause in skipped if u.side == TEST}, screen.recordings(train)[0].form
    for utterance, item in zip(test, screen.open(test), strict=True):
        if cause := item if isinstance(item, InputError) else item.unlike(form):
            lost[utterance.id] = cause
    check_losses("the test utterances", lost, sum(u.id not in lost for u in test), split.max_lost)
    journal.report("skipped", skipped)
    journal.report("scored as it is", [(u, error) for u in test if (error := screen.compiler.unknown(u.words))])
    return Sides(train, [u for u in usable if u.side == VALIDATION], test)


def validation_folds(sides: Sides, count: int, enough_words: float, seed: int) -> list[Fold]:
    """The corpus's own validation set if it has one. Otherwise folds that are to training what the test set is.

    The positions are among the training utterances, followed by the validation ones.
    """
    train, positions = sides.train, list(range(len(sides.train)))
    if sides.validation:
        return [Fold(positions, list(range(len(train), len(train) + len(sides.validation))))]
    tests_new_speakers = not {u.speaker for u in sides.test} & {u.speaker for u in train}
    folds, words = [], 0
    for ids in cut_folds(train, count, tests_new_speakers, seed):
        if words < enough_words:
            held_out = [n for n in positions if train[n].id in ids]
            folds.append(Fold([n for n in positions if train[n].id not in ids], held_out))
            words += sum(len(train[n].words) for n in held_out)
    return folds
