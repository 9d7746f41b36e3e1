"""Words and their pronunciations."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path

from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.language.phones import SILENCES, canonical, is_arpabet

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]  # the first pronunciation is the one used for scoring

UNSPOKEN = "<unk>"
"""The one phone of a word that has no pronunciation, for a system that spells it."""

_BEYOND_CMUDICT: Lexicon = {"z": [("z", "eh", "d")]}


def _naming(alphabet: Collection[str]) -> Callable[[str], str]:
    """ARPAbet loses its case and stress. An alphabet such as SAMPA, where S is not s, stays as it is written."""
    foreign = not all(map(is_arpabet, alphabet))
    return str if foreign and len({phone.lower() for phone in alphabet}) < len(alphabet) else canonical


def make_lexicon(entries: Mapping[str, Iterable[Sequence[str]]], alphabet: Collection[str] = ()) -> Lexicon:
    """Sort the words, and drop silences (the graphs add their own) and repeated pronunciations."""
    name, lexicon = _naming(alphabet), {}
    for word in sorted(entries):
        variants = (tuple(name(p) for p in variant if p.lower() not in SILENCES) for variant in entries[word])
        if kept := list(dict.fromkeys(filter(None, variants))):
            lexicon[word] = kept
    return lexicon


def load_lexicon(words: Collection[str], path: Path | None = None, special: Lexicon | None = None) -> Lexicon:
    """Look the words up in the user's file, or else in a corpus's `special` pronunciations and then CMUdict.

    Words that are not found are left out.
    """
    wanted = set(words)
    if path is not None:
        return make_lexicon(*read_dictionary(path, wanted))
    entries = {word: variants for word, variants in (special or {}).items() if word in wanted}
    if wanted := wanted - entries.keys():
        cmudict = distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict")
        for word, variants in read_dictionary(Path(str(cmudict)), wanted, is_plain=True).entries.items():
            entries[word] = variants + _BEYOND_CMUDICT.get(word, [])
    return make_lexicon(entries)


def with_unspoken(lexicon: Lexicon, words: Iterable[str]) -> Lexicon:
    """The lexicon with every one of the words, whether or not it has a pronunciation."""
    return {word: lexicon.get(word, [(UNSPOKEN,)]) for word in sorted({*words, *lexicon})}


def phones_of(lexicon: Lexicon) -> list[str]:
    return sorted({phone for variants in lexicon.values() for variant in variants for phone in variant})


def pronounce(words: Iterable[str], lexicon: Lexicon) -> tuple[str, ...]:
    """Each word's first pronunciation. A word that the lexicon lacks becomes the one token `<word>`."""
    return tuple(phone for word in words for phone in (lexicon[word][0] if word in lexicon else [f"<{word}>"]))
