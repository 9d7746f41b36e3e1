"""Everything that is wrong with a corpus, found in one go and before any training."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lipnet_visemes.corpora.corpus import TEST, TRAIN, Corpus, Utterance
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.errors import InputError, complain, complaints, listing
from lipnet_visemes.experiments.screening import Screen
from lipnet_visemes.language.language import Language, LanguageSettings
from lipnet_visemes.language.lexicon import load_lexicon, with_unspoken
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.settings import SOUND


class Checked(NamedTuple):
    problems: list[str]
    notes: list[str]  # what a run would tell, and go on with
    summary: str


def _unusual(opened: Sequence[tuple[Utterance, Recording]]) -> Iterator[str]:
    traits: list[Callable[[Recording], str]] = [
        lambda r: r.form,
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
    utterances = [
        replace(u, words=tuple(w for w in u.words if w not in SILENCES)) for u in {u.id: u for u in utterances}.values()
    ]
    sentences = [u.words for u in utterances]
    lexicon = load_lexicon(
        {w for own in sentences for w in own}, settings.lexicon_path or corpus.lexicon, corpus.pronunciations
    )
    if spelled:
        lexicon = with_unspoken(lexicon, (word for sentence in sentences for word in sentence))
    screen = Screen.learning(
        utterances, opener, Language(lexicon, sentences, states, settings, settings.given_ngrams()).compiler
    )
    looks = list(zip(utterances, screen.open(utterances), strict=True))
    opened = [(u, item) for u, item in looks if isinstance(item, Recording)]
    screen.usable(utterances)
    found = [(name, cause) for name, cause in screen.causes.items()] + [
        (u.id, e) for u, e in looks if isinstance(e, InputError)
    ]
    if split.is_drawn(corpus):
        side_of = {u.id: u.side for u in screen.copies_together(utterances)}
        if moved := [u.id for u in utterances if side_of[u.id] != u.side]:
            notes.append(f"Trained on and not tested, since each is the same recording as another: {listing(moved)}.")
        opened = [(replace(u, side=side_of[u.id]), recording) for u, recording in opened]
    screen.turn_down_strays([u for u, _ in opened if u.side != TEST], [u for u, _ in opened if u.side != TRAIN])
    problems += sorted({f"{name}: {cause}" for name, cause in [*found, *screen.causes.items()]}) + list(
        _unusual(opened)
    )

    ears = Screen(Opener(opener.cache, SOUND), screen.compiler)
    with_sound = [u for u in utterances if u.sound and opener.features.kind != "mfcc"]
    problems += [
        f"{u.id}: {own}"
        for u, own in zip(with_sound, ears.open(with_sound), strict=True)
        if isinstance(own, InputError)
    ]

    trained = {word for u in utterances if u.side != TEST for word in u.words}
    if (
        unseen := sorted({word for own in sentences for word in own if word in lexicon} - trained)
    ) and not settings.arpa:
        notes.append(f"Only in the test set, so never recognised: {listing(unseen)}.")
    notes += [
        f"{u.id}: {own.gaps}, which are bridged." for u, own in opened if own.faceless and u.id not in screen.causes
    ]
    sides = ", ".join(f"{n} {side}" for side, n in sorted(Counter(u.side for u in utterances).items()))
    minutes = sum(recording.seconds for _, recording in opened) / 60
    size = f"{len({u.speaker for u in utterances})} speakers, {minutes:.1f} minutes"
    return Checked(
        problems, corpus.notes + notes, f"{len(utterances)} utterances ({sides}), {size}, {len(lexicon)} words"
    )
