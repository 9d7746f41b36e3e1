"""The lexicon, the topology and the source of bigrams that one experiment's systems share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lipnet_visemes.errors import InputError, as_path, check_choice
from lipnet_visemes.language.bigram import Bigram, estimate_bigram, load_bigram, one_word
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import Lexicon, phones_of
from lipnet_visemes.language.topology import standard_topology

Sentence = Sequence[str]


@dataclass(frozen=True)
class LanguageSettings:
    lexicon: str | None = None  # a file, in place of CMUdict
    arpa: str | None = None  # a file, in place of a bigram from the training text
    grammar: str = "auto"  # `isolated` if every training utterance is one word, and otherwise `bigram`

    def __post_init__(self) -> None:
        check_choice("language.grammar", self.grammar, ("auto", "bigram", "isolated"))
        if self.arpa and self.grammar == "isolated":
            raise InputError("language.arpa and language.grammar=isolated are two grammars; give one")

    @property
    def lexicon_path(self) -> Path | None:
        return as_path(self.lexicon) if self.lexicon else None

    def given_bigram(self) -> Bigram | None:
        return load_bigram(as_path(self.arpa)) if self.arpa else None


class Language:
    """Knows the words of the training text, and of the `given` bigram if there is one."""

    def __init__(
        self,
        lexicon: Lexicon,
        sentences: Sequence[Sentence],
        states: int = 3,
        grammar: str = "auto",
        given: Bigram | None = None,
    ) -> None:
        words = {word for sentence in sentences for word in sentence}.union(given.words if given else [])
        self.lexicon = {word: variants for word, variants in lexicon.items() if word in words}
        self.phones = phones_of(self.lexicon)
        self.topology = standard_topology(self.phones, states)
        self.compiler = Compiler(self.topology, self.lexicon)
        single = grammar == "auto" and not given and all(len(sentence) == 1 for sentence in sentences)
        self.isolated = grammar == "isolated" or single
        self._fixed = one_word(self.lexicon) if self.isolated else given

    def bigram(self, sentences: Sequence[Sentence]) -> Bigram:
        """The language model for a system that was trained on these sentences."""
        return self._fixed or estimate_bigram(sentences, self.lexicon)
