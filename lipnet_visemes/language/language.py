"""The lexicon, the topology and the source of n-grams that one experiment's systems share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_path, check_choice, check_number, check_switch
from lipnet_visemes.language.classes import class_bigram
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import Lexicon, phones_of
from lipnet_visemes.language.ngrams import NGrams, estimate_ngrams, lengthened, load_ngrams, one_word
from lipnet_visemes.language.phones import vowel_list
from lipnet_visemes.language.topology import standard_topology

Sentence = Sequence[str]
MOST_WORDS = 100_000

_DEFAULT = defaults("config", "language")


@dataclass(frozen=True)
class LanguageSettings:
    lexicon: str | None = _DEFAULT.lexicon
    arpa: str | None = _DEFAULT.arpa
    grammar: str = _DEFAULT.grammar
    order: int = _DEFAULT.order
    classes: bool = _DEFAULT.classes
    vowels: Sequence[str] | str | None = _DEFAULT.vowels

    def __post_init__(self) -> None:
        check_choice("language.grammar", self.grammar, ("auto", "bigram", "isolated"))
        check_number("language.order", self.order, 2, 6, whole=True)
        check_switch("language.classes", self.classes)
        if self.arpa and self.grammar == "isolated":
            raise InputError("language.arpa and language.grammar=isolated are two grammars; give one")

    @property
    def lexicon_path(self) -> Path | None:
        return as_path(self.lexicon) if self.lexicon else None

    @property
    def vowel_list(self) -> tuple[str, ...] | None:
        return vowel_list(self.vowels)

    def given_ngrams(self) -> NGrams | None:
        return load_ngrams(as_path(self.arpa)) if self.arpa else None


class Language:
    """Knows the words of the training text, and of the `given` language model if there is one."""

    def __init__(
        self,
        lexicon: Lexicon,
        sentences: Sequence[Sentence],
        states: int = 3,
        settings: LanguageSettings = LanguageSettings(),
        given: NGrams | None = None,
    ) -> None:
        words = {word for sentence in sentences for word in sentence}.union(given.words if given else [])
        self.lexicon = {word: variants for word, variants in lexicon.items() if word in words}
        if len(self.lexicon) > MOST_WORDS:
            raise InputError(f"the vocabulary has {len(self.lexicon):,} words, over the limit of {MOST_WORDS:,}")
        self.phones = phones_of(self.lexicon)
        self.topology = standard_topology(self.phones, states)
        self.compiler = Compiler(self.topology, self.lexicon)
        single = settings.grammar == "auto" and not given and all(len(sentence) == 1 for sentence in sentences)
        self.isolated = settings.grammar == "isolated" or single
        self.vowels = settings.vowel_list
        self._settings, self._given = settings, given

    def bigram(self, sentences: Sequence[Sentence]) -> NGrams:
        """The plain bigram of these sentences, or the grammar of isolated words."""
        return one_word(self.lexicon) if self.isolated else estimate_ngrams(sentences, self.lexicon)

    def ngrams(self, sentences: Sequence[Sentence]) -> NGrams:
        """The language model for a system that was trained on these sentences."""
        if self._given or self.isolated:
            return self._given or self.bigram(sentences)
        bigram = class_bigram(sentences, self.lexicon) if self._settings.classes else self.bigram(sentences)
        return lengthened(bigram, sentences, self._settings.order)
