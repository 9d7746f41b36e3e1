"""Phone names and classes."""

import re
from collections.abc import Collection

from lipnet_visemes.errors import as_list, as_path
from lipnet_visemes.formats.text import read_text

SIL, SP = "sil", "sp"
SILENCES = (SIL, SP)

# CMUdict's phones, with BEEP's ax, ea, ia, oh and ua.
VOWELS = frozenset("aa ae ah ao aw ax ay ea eh er ey ia ih iy oh ow oy ua uh uw".split())
CONSONANTS = frozenset("b ch d dh f g hh jh k l m n ng p r s sh t th v w y z zh".split())


def canonical(phone: str) -> str:
    """Spell an ARPAbet phone in lower case without stress or slashes: `/AH0/` is `ah`. Other names stay as they are."""
    plain = phone.strip("/").lower()
    if plain[:-1] in VOWELS and plain[-1] in "012":
        return plain[:-1]
    return plain if plain in VOWELS or plain in CONSONANTS or plain in SILENCES else phone.strip("/") or phone


def phone_class(phone: str, vowels: Collection[str] | None = None) -> str:
    """Given a language's own `vowels`, every other phone is a consonant."""
    name = canonical(phone)
    if vowels:
        return "vowel" if phone in vowels or (name == phone and name in map(canonical, vowels)) else "consonant"
    return "vowel" if name in VOWELS else "consonant" if name in CONSONANTS else "unknown"


def vowel_list(given: object) -> tuple[str, ...] | None:
    """From a list, from text with spaces or commas between them, or from a file of such text."""
    if not given:
        return None
    text = " ".join(map(str, as_list(given)))
    is_file = len(text) < 250 and (
        ("/" in text.strip("/") and " " not in text) or as_path(text).is_file() or text.endswith(".txt")
    )
    return tuple(re.findall(r"[^\s,;/]+", read_text(as_path(text)) if is_file else text))
