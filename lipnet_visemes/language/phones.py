"""Phone names and classes, in ARPAbet, the IPA and SAMPA."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from lipnet_visemes.errors import InputError, as_list, as_path, listing
from lipnet_visemes.formats.text import read_text

SIL, SP = "sil", "sp"
SILENCES = (SIL, SP)
VOWEL, CONSONANT, UNKNOWN = "vowel", "consonant", "unknown"

# CMUdict's phones, with BEEP's ax, ea, ia, oh and ua.
VOWELS = frozenset("aa ae ah ao aw ax ay ea eh er ey ia ih iy oh ow oy ua uh uw".split())
CONSONANTS = frozenset("b ch d dh f g hh jh k l m n ng p r s sh t th v w y z zh".split())
_TIMIT = dict.fromkeys("ax-h axr ix ux".split(), VOWEL) | dict.fromkeys("dx el em en eng hv nx".split(), CONSONANT)

_IPA_VOWELS = "aeiouæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵøœɶʉʊʌʏᵻᵿ"  # noqa: RUF001
_IPA_CONSONANTS = "bcdfghjklmnpqrstvwxyzðħŋǀǁǂǃɓɕɖɗɟɠɡɢɣɥɦɧɫɬɭɮɰɱɲɳɴɸɹɺɻɽɾʀʁʂʃʄʈʋʍʎʐʑʒʔʕʘʙʛʜʝʟʡʢʣʤʥʦʧʨβθχⱱ"  # noqa: RUF001
_SAMPA_VOWELS = "aeiouyAEIMOQUVY@{}&1236789"
_SAMPA = re.compile(r"[\"%]?[A-Za-z@{}&?0-9][A-Za-z@\\`:~=]{0,2}(_.)?")

# Each ARPAbet phone in the IPA, the usual spelling first. Length and stress are left out.
_IN_IPA = {
    phone: spellings
    for phone, *spellings in map(
        str.split,
        (
            "aa ɑ a ɒ, ae æ a, ah ʌ ə ɐ, ao ɔ o, aw aʊ au, ax ə ɐ, ay aɪ ai, ea eə ɛə, eh ɛ e, er ɝ ɜ ɚ, "  # noqa: RUF001
            "ey eɪ ei e, ia ɪə, ih ɪ ᵻ, iy i, oh ɒ, ow oʊ əʊ ou o, oy ɔɪ oi, ua ʊə, uh ʊ, uw u, "  # noqa: RUF001
            "ch tʃ ʧ, dh ð, g ɡ, hh h, jh dʒ ʤ, l ɫ ʎ, m ɱ, n ɲ, ng ŋ, r ɹ ɾ ɻ ʁ, sh ʃ, th θ, y j, zh ʒ"  # noqa: RUF001
        ).split(","),
    )
}
_NAME = r"[^\s{}]+"
_USUAL_IPA = {phone: spellings[0] for phone, spellings in _IN_IPA.items() if phone not in ("l", "m", "n")}


def canonical(phone: str) -> str:
    """Spell an ARPAbet phone in lower case without stress or slashes: `/AH0/` is `ah`. Other names stay as they are."""
    plain = phone.strip("/").lower()
    if plain[:-1] in VOWELS and plain[-1] in "012":
        return plain[:-1]
    return plain if plain in VOWELS or plain in CONSONANTS or plain in SILENCES else phone.strip("/") or phone


def is_arpabet(phone: str) -> bool:
    """Whether it is a phone of ARPAbet or BEEP, or a silence."""
    return (name := canonical(phone)) in VOWELS or name in CONSONANTS or name in SILENCES


def bare(phone: str) -> str:
    """An IPA symbol without its brackets, stress, length, ties and diacritics."""
    parts = unicodedata.normalize("NFD", phone.strip("/[]"))
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Lm", "Sk") and part not in ":'")


def other_spellings(phone: str) -> list[str]:
    """The nearest sounds in the IPA to an ARPAbet phone, or the other way round. The nearest is first."""
    if is_arpabet(phone):
        return _IN_IPA.get(canonical(phone), [])
    letters = bare(phone)
    letters = letters[0] if len(set(letters)) == 1 and not is_arpabet(letters) else letters  # a geminate, as in `ss`
    places = {name: spellings.index(letters) for name, spellings in _IN_IPA.items() if letters in spellings}
    return [letters, *sorted(places, key=places.__getitem__)]


def is_mostly_arpabet(text: str) -> bool:
    """Whether a text of phones is in ARPAbet, which shares its one-letter names with the IPA."""
    return text.isascii() and any(len(name) > 1 and is_arpabet(name) for name in re.findall(_NAME, text))


def in_ipa(text: str) -> str:
    """A text of ARPAbet phones, between spaces or braces, with each in the IPA. Other names stay."""
    return re.sub(_NAME, lambda name: _USUAL_IPA.get(canonical(name[0]), name[0]), text)


def _ipa_class(phone: str, vowels: str) -> str:
    letters = bare(phone)
    letters = letters.lower() if letters.isascii() else letters
    if not letters or set(letters) - set(vowels + _IPA_CONSONANTS):
        return UNKNOWN
    if not set(letters) & set(vowels):
        return CONSONANT
    # A vowel may have a glide before it, and a glide or an r after it. Anything else is a syllable.
    return VOWEL if re.fullmatch(f"[jwɥ]?[{vowels}]+[jwɹɻr]?", letters) else UNKNOWN


def phone_class(phone: str) -> str:
    """Of a phone seen alone, in ARPAbet or the IPA."""
    name = canonical(phone)
    if name in VOWELS or name in CONSONANTS:
        return VOWEL if name in VOWELS else CONSONANT
    return _TIMIT.get(name.lower()) or _ipa_class(phone, _IPA_VOWELS)


def _is_sampa(phones: Collection[str]) -> bool:
    """It is ASCII in which capitals are sounds of their own."""
    lone = [phone for phone in phones if len(phone) == 1]
    mixed_case = any(phone.isupper() for phone in lone) and any(phone.islower() for phone in lone)
    telling = any(set(phone) & set("@{") for phone in phones) or (mixed_case and not all(map(is_arpabet, phones)))
    return telling and all(map(_SAMPA.fullmatch, phones))


def phone_classes(phones: Iterable[str], vowels: Collection[str] | None = None) -> dict[str, str]:
    """VOWEL, CONSONANT or UNKNOWN for each phone of a set. Given the set's own `vowels`, the rest are consonants."""
    classes = dict.fromkeys(phones, UNKNOWN)
    spoken = [phone for phone in classes if canonical(phone) not in SILENCES]
    if vowels:
        names = {phone: unicodedata.normalize("NFC", phone) for phone in spoken}
        given = {unicodedata.normalize("NFC", vowel) for vowel in vowels}
        loose = set(map(canonical, given - set(names.values()))) | (given & VOWELS)  # SAMPA's V is not its v
        matched = {phone for phone, name in names.items() if name in given or canonical(name) in loose}
        if spoken and not matched and any(phone_class(phone) != CONSONANT for phone in spoken):
            raise InputError(f"none of the vowels {listing(vowels)} is among the phonemes, which are {listing(spoken)}")
        return {phone: VOWEL if phone in matched else CONSONANT for phone in classes}
    if _is_sampa(spoken):
        return classes | {phone: VOWEL if phone.lstrip('"%')[0] in _SAMPA_VOWELS else CONSONANT for phone in spoken}
    classes |= {phone: phone_class(phone) for phone in spoken}
    if "j" in classes and not VOWELS & set(map(canonical, spoken)):  # the IPA, whose y is a vowel
        classes |= {phone: _ipa_class(phone, _IPA_VOWELS + "y") for phone in spoken if "y" in bare(phone)}
    return classes


def unclassed(phones: Iterable[str], vowels: Collection[str] | None = None) -> list[str]:
    """The phones that are not known to be vowels or consonants."""
    classes = phone_classes(phones, vowels)
    return [phone for phone, kind in classes.items() if kind == UNKNOWN and canonical(phone) not in SILENCES]


def vowel_list(given: object) -> tuple[str, ...] | None:
    """From a list, from text with spaces or commas between them, or from a file of such text."""
    if not given:
        return None
    text = " ".join(map(str, as_list(given)))
    is_file = len(text) < 250 and (
        ("/" in text.strip("/") and not set(text) & set(" ,")) or as_path(text).is_file() or text.endswith(".txt")
    )
    return tuple(re.findall(r"[^\s,;/\[\]]+", read_text(as_path(text)) if is_file else text))
