"""Phone names and classes."""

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


def phone_class(phone: str) -> str:
    name = canonical(phone)
    return "vowel" if name in VOWELS else "consonant" if name in CONSONANTS else "unknown"
