"""Everything that is wrong with a corpus, found in one go and before any training."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lipnet_visemes.corpora.corpus import TEST, TRAIN, Corpus, Utterance
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.data.screening import Screen
from lipnet_visemes.data.vocabulary import Vocabulary, without_silences
from lipnet_visemes.errors import InputError, complain, complaints, listing
from lipnet_visemes.language.language import LanguageSettings
from lipnet_visemes.recogniser.recordings import Opener, Recording


class Checked(NamedTuple):
    problems: list[str]
    notes: list[str]  # what a run would tell, and go on with
    summary: str


def _unusual(opened: Sequence[tuple[Utterance, Recording]]) -> Iterator[str]:
    traits: list[Callable[[Recording], str]] = [
        lambda r: str(r.form),
        lambda r: f"{round(r.frame_rate, 1):g} frames a second",
    ]
    for trait in traits:
        for usual, _ in Counter(trait(recording) for _, recording in opened).most_common(1):
            yield from (f"{u.id}: has {trait(r)}, where most have {usual}" for u, r in opened if trait(r) != usual)


def check(
    read: Callable[[], Corpus],
    split: Split,
    settings: LanguageSettings,
    opener: Opener,
    states: int,
    seed: int,
    spelled: bool = False,
) -> Checked:
    """Videos are tracked as a run would track them, so the cache then spares the run that work."""
    with complaints() as problems:
        corpus = read()
        try:
            utterances, notes = split.assign(corpus, seed)
        except InputError as error:
            complain(str(error))
            utterances, notes = [replace(u, side=u.side or TRAIN) for u in corpus.utterances], []
    utterances = without_silences(list({u.id: u for u in utterances}.values()))
    vocabulary = Vocabulary.look_up(corpus, utterances, settings, states, spelled)
    screen = Screen.learning(utterances, opener, vocabulary.language(utterances).compiler)
    looks = list(zip(utterances, screen.open(utterances), strict=True))
    opened = [(u, item) for u, item in looks if isinstance(item, Recording)]
    screen.usable(utterances)
    causes = [*screen.causes.items(), *((u.id, error) for u, error in looks if isinstance(error, InputError))]
    if split.is_drawn(corpus):
        side_of = {u.id: u.side for u in screen.copies_together(utterances)}
        if moved := [u.id for u in utterances if side_of[u.id] != u.side]:
            notes.append(f"Trained on and not tested, since each is the same recording as another: {listing(moved)}.")
        opened = [(replace(u, side=side_of[u.id]), recording) for u, recording in opened]
    screen.turn_down_strays([u for u, _ in opened if u.side != TEST], [u for u, _ in opened if u.side != TRAIN])
    problems += sorted({f"{name}: {cause}" for name, cause in [*causes, *screen.causes.items()]})
    problems += _unusual(opened)

    with_sound = [u for u in utterances if u.sound and not opener.features.listens]
    sounds = zip(with_sound, screen.of_sound().open(with_sound), strict=True)
    problems += [f"{u.id}: {error}" for u, error in sounds if isinstance(error, InputError)]

    words = {word for u in utterances for word in u.words if word in vocabulary.lexicon}
    unseen = sorted(words - {word for u in utterances if u.side != TEST for word in u.words})
    if unseen and not settings.arpa:
        notes.append(f"Only in the test set, so never recognised: {listing(unseen)}.")
    notes += [f"{u.id}: {r.gaps}, which are bridged." for u, r in opened if r.faceless and u.id not in screen.causes]
    sides = ", ".join(f"{n} {side}" for side, n in sorted(Counter(u.side for u in utterances).items()))
    minutes = sum(recording.seconds for _, recording in opened) / 60
    size = f"{len({u.speaker for u in utterances})} speakers, {minutes:.1f} minutes"
    return Checked(
        problems, corpus.notes + notes, f"{len(utterances)} utterances ({sides}), {size}, {len(words)} words"
    )
