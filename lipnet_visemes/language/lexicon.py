"""Words and their pronunciations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path

from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.language.phones import SILENCES, canonical

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]  # the first pronunciation is the one used for scoring

_BEYOND_CMUDICT: Lexicon = {"z": [("z", "eh", "d")]}


def make_lexicon(entries: Mapping[str, Iterable[Sequence[str]]]) -> Lexicon:
    """Sort the words, and drop silences (the graphs add their own), stress marks and repeated pronunciations."""
    spellings = {phone for variants in entries.values() for variant in variants for phone in variant}
    names = {phone: canonical(phone) for phone in spellings}
    if not all(name.isalnum() and name.islower() for name in names.values()):
        names = {phone: phone for phone in spellings}  # not ARPAbet, so case may matter: SAMPA's S is not its s
    lexicon: Lexicon = {}
    for word in sorted(entries):
        variants = (tuple(names[p] for p in variant if names[p] not in SILENCES) for variant in entries[word])
        if kept := list(dict.fromkeys(filter(None, variants))):
            lexicon[word] = kept
    return lexicon


def load_lexicon(words: Collection[str], path: Path | None = None, special: Lexicon | None = None) -> Lexicon:
    """Look the words up in the user's file, or else in a corpus's `special` pronunciations and then CMUdict.

    Words that are not found are left out.
    """
    wanted = set(words)
    if path is not None:
        return make_lexicon(read_dictionary(path, wanted))
    entries = {word: variants for word, variants in (special or {}).items() if word in wanted}
    if wanted := wanted - entries.keys():
        cmudict = distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict")
        for word, variants in read_dictionary(Path(str(cmudict)), wanted).items():
            entries[word] = variants + _BEYOND_CMUDICT.get(word, [])
    return make_lexicon(entries)


def phones_of(lexicon: Lexicon) -> list[str]:
    return sorted({phone for variants in lexicon.values() for variant in variants for phone in variant})


def pronounce(words: Iterable[str], lexicon: Lexicon) -> tuple[str, ...]:
    """Each word's first pronunciation. A word that the lexicon lacks becomes the one token `<word>`."""
    return tuple(phone for word in words for phone in (lexicon[word][0] if word in lexicon else [f"<{word}>"]))
