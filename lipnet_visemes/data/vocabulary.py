"""Look a corpus's words up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lipnet_visemes.corpora.corpus import Corpus, Utterance
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.language.language import Language, LanguageSettings
from lipnet_visemes.language.lexicon import Lexicon, load_lexicon, phones_of, with_unspoken
from lipnet_visemes.language.ngrams import NGrams
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.visemes.maps import VisemeMap, published_maps
from lipnet_visemes.visemes.scorer import Scorer


def without_silences(utterances: Sequence[Utterance]) -> list[Utterance]:
    return [replace(u, words=tuple(word for word in u.words if word not in SILENCES)) for u in utterances]


@dataclass(frozen=True)
class Vocabulary:
    pronounced: Lexicon
    lexicon: Lexicon  # those, and for systems that spell, the words that have no pronunciation
    arpa: NGrams | None
    settings: LanguageSettings
    states: int  # of each phone

    @classmethod
    def look_up(
        cls,
        corpus: Corpus,
        utterances: Sequence[Utterance],
        settings: LanguageSettings,
        states: int,
        is_spelled: bool = False,
    ) -> "Vocabulary":
        arpa = settings.given_ngrams()
        words = {word for u in utterances for word in u.words}.union(arpa.words if arpa else [])
        pronounced = load_lexicon(words, settings.lexicon_path or corpus.lexicon, corpus.pronunciations)
        lexicon = with_unspoken(pronounced, words - {"<unk>"}) if is_spelled else pronounced
        if arpa and not any(word in lexicon for word in arpa.words):
            raise InputError(f"{settings.arpa}: none of its words is in the lexicon")
        return cls(pronounced, lexicon, arpa, settings, states)

    def notes(self) -> list[str]:
        notes, allowed = [], self.arpa.words if self.arpa else []
        if unspoken := sorted(self.lexicon.keys() - self.pronounced.keys()):
            notes.append(
                f"The lexicon lacks {len(unspoken)} of the {len(self.lexicon)} words. They are learned by their "
                f"spelling, and each counts as one phoneme and one viseme in those scores: {listing(unspoken, 5)}."
            )
        if unknown := [word for word in allowed if word not in self.lexicon and word != "<unk>"]:
            notes.append(
                f"The lexicon lacks these words of the ARPA file, so they are never output: {listing(unknown)}."
            )
        return notes

    def language(self, utterances: Sequence[Utterance]) -> Language:
        """That of a system which is trained on these."""
        return Language(self.lexicon, [u.words for u in utterances], self.states, self.settings, self.arpa)

    def scorer(self, score_map: VisemeMap, journal: Journal) -> Scorer:
        """A map for another phone set would put everything in `gar`, and so score every viseme as right."""
        phones = phones_of(self.pronounced)
        if score_map.name not in published_maps():
            score_map.check_fits(phones)
        elif 2 * len(missing := score_map.left_out(phones)) > len(phones):
            journal.note(
                f"The map {score_map.name} lacks most of the phonemes, so in the viseme scores each of those is a "
                "viseme of its own. Give a map for this phone set as callbacks.evaluation.score_map."
            )
            score_map = replace(score_map, visemes=score_map.visemes | {f"/{phone}/": [phone] for phone in missing})
        return Scorer(self.pronounced, score_map)


def note_unknown_words(lexicon: Lexicon, arpa: NGrams | None, tested: Sequence[Utterance], journal: Journal) -> None:
    known = set(arpa.words if arpa else lexicon)
    if unknown := [word for u in tested for word in u.words if word not in known]:
        journal.note(f"The grammar cannot output {len(unknown)} of the test words: {listing(sorted(set(unknown)))}.")
