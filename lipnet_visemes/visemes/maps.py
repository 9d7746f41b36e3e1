"""Phoneme-to-viseme maps: published ones, and users' files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.tables import format_rows, read_table
from lipnet_visemes.language.lexicon import Lexicon, pronounce
from lipnet_visemes.language.phones import SILENCES, bare, canonical, other_spellings
from lipnet_visemes.store.files import write_atomically, write_json
from lipnet_visemes.visemes.map_files import read_visemes

PHONEMES, BEAR, LEARNED, RANDOM = "phonemes", "bear", "learned", "random"
CHARACTERS, WORDS = "characters", "words"  # outputs of networks
GARBAGE = "gar"
_PUBLISHED = Path(__file__).with_name("published.csv")


@dataclass(frozen=True)
class VisemeMap:
    name: str
    visemes: dict[str, list[str]]  # each viseme's phonemes
    spelling: str | None = None  # CHARACTERS or WORDS, which take the place of any phonemes

    @classmethod
    def identity(cls, phones: Iterable[str]) -> "VisemeMap":
        return cls(PHONEMES, {phone: [phone] for phone in phones})

    @classmethod
    def of_grouping(cls, name: str, phones: Sequence[str], grouping: Iterable[int]) -> "VisemeMap":
        """From each phone's group. The visemes are numbered as they first appear."""
        groups: dict[int, list[str]] = {}
        for phone, group in zip(phones, grouping, strict=True):
            groups.setdefault(group, []).append(phone)
        return cls(name, {f"v{n:02}": members for n, members in enumerate(groups.values(), 1)})

    @cached_property
    def _viseme_of(self) -> dict[str, str]:
        as_written = {phone: viseme for viseme, phones in self.visemes.items() for phone in phones}
        spellings = ({spell(phone): viseme for phone, viseme in as_written.items()} for spell in (bare, canonical))
        return {phone: viseme for spelling in (*spellings, as_written) for phone, viseme in spelling.items()}

    def _find(self, phone: str) -> str | None:
        """A map in the IPA serves a lexicon in ARPAbet, and the other way round."""
        known = self._viseme_of
        return known.get(phone) or next((known[name] for name in other_spellings(phone) if name in known), None)

    def viseme(self, phone: str) -> str:
        """A phoneme that the map leaves out belongs to `gar`."""
        return self._find(phone) or GARBAGE

    def grouping(self, phones: Sequence[str]) -> tuple[int, ...]:
        """Each phone's viseme, numbered in order of appearance. It is the same for maps that differ only in names."""
        numbers: dict[str, int] = {}
        return tuple(numbers.setdefault(self.viseme(phone), len(numbers)) for phone in phones)

    def left_out(self, phones: Iterable[str]) -> list[str]:
        return [phone for phone in phones if self._find(phone) is None]

    def check_fits(self, phones: Sequence[str]) -> None:
        if phones and not self.spelling and len(self.left_out(phones)) == len(phones):
            raise InputError(
                f"the map {self.name} has none of the lexicon's phonemes: it has {listing(self._viseme_of, 6)}, "
                f"and the lexicon {listing(phones, 6)}"
            )

    def over(self, phones: Sequence[str]) -> "VisemeMap":
        """The same map, holding exactly these phonemes."""
        visemes: dict[str, list[str]] = {viseme: [] for viseme in [*self.visemes, GARBAGE]}
        for phone in phones:
            visemes[self.viseme(phone)].append(phone)
        return replace(self, visemes={viseme: members for viseme, members in visemes.items() if members})

    def translate(self, words: Iterable[str], lexicon: Lexicon) -> tuple[str, ...]:
        """The words as visemes. A word that the lexicon lacks stays the one token that `pronounce` makes of it."""
        return tuple(self.viseme(p) if word in lexicon else p for word in words for p in pronounce([word], lexicon))

    @property
    def groups_phonemes(self) -> bool:
        return self.name != PHONEMES and not self.spelling

    @property
    def is_learned(self) -> bool:
        """Whether a run made it from its speakers' data."""
        return bool(re.fullmatch(rf"{BEAR}|{LEARNED}(-\d+)?", self.name))

    def spell(self, lexicon: Lexicon) -> Lexicon:
        """Each word's distinct spellings in these units, whose names then hold no space and are never a silence's."""
        if self.spelling:
            return {word: [tuple(word) if self.spelling == CHARACTERS else (word,)] for word in lexicon}
        tokens = {viseme: viseme if self.name == PHONEMES else f"v{n}" for n, viseme in enumerate(self.visemes)}

        def spelled(phones: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(phone if phone in SILENCES else tokens[self.viseme(phone)] for phone in phones)

        return {word: list(dict.fromkeys(map(spelled, variants))) for word, variants in lexicon.items()}

    def homophenes(self, lexicon: Lexicon) -> list[list[str]]:
        """The groups of two or more words whose first pronunciations look the same."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for word in () if self.spelling else lexicon:
            groups.setdefault(self.translate([word], lexicon), []).append(word)
        return [words for words in groups.values() if len(words) > 1]

    def rows(self) -> list[list[str]]:
        return [["viseme", "phonemes"], *([viseme, " ".join(phones)] for viseme, phones in self.visemes.items())]

    def save(self, folder: Path, stem: str) -> None:
        """As CSV and as JSON, either of which `units=` reads."""
        write_atomically(folder / f"{stem}.csv", format_rows(self.rows()).encode())
        write_json(folder / f"{stem}.json", self.visemes)

    def text(self) -> str:
        """On one line, as `{b m p} {f v}`."""
        groups = ((GARBAGE if name == GARBAGE else "", " ".join(phones)) for name, phones in self.visemes.items())
        return " ".join(f"{mark}{{{phones}}}" for mark, phones in groups)


def published_maps() -> dict[str, VisemeMap]:
    maps: dict[str, VisemeMap] = {}
    for _, row in read_table(_PUBLISHED, ["map", "viseme", "phonemes"]):
        maps.setdefault(row["map"], VisemeMap(row["map"], {})).visemes[row["viseme"]] = row["phonemes"].split()
    return maps


def published_sources() -> dict[str, str]:
    return {row["map"]: row["source"] for _, row in read_table(_PUBLISHED.with_name("sources.csv"), ["map", "source"])}


def read_map(path: Path) -> VisemeMap:
    """The map takes the file's name."""
    return VisemeMap(path.stem, read_visemes(path))


def load_map(units: str) -> VisemeMap:
    """A published map by its name, or a map file. A file never takes the name of a built-in map."""
    published = published_maps()
    if units.lower() in published:
        return published[units.lower()]
    if not Path(units).expanduser().is_file():
        raise InputError(f"{units!r} is neither a map file nor a published map ({', '.join(published)})")
    viseme_map = read_map(Path(units).expanduser())
    name = viseme_map.name.lower()
    taken = name in {PHONEMES, BEAR, *published} or re.fullmatch(rf"({LEARNED}|{RANDOM})(-\d+)*", name)
    return VisemeMap(f"{viseme_map.name}-file", viseme_map.visemes) if taken else viseme_map
