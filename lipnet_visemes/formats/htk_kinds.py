"""HTK's parameter kinds, such as MFCC_0_D_A_Z."""

from typing import NamedTuple

_BASES = "WAVEFORM LPC LPREFC LPCEPSTRA LPDELCEP IREFC MFCC FBANK MELSPEC USER DISCRETE PLP".split()
_QUALIFIERS = "ENDACZK0VT"  # in the order of their bits in a file's header, after the six of the base
_OF_STORAGE = {"C", "K"}


class Kind(NamedTuple):
    base: str = "USER"
    qualifiers: frozenset[str] = frozenset()

    @classmethod
    def of_code(cls, code: int) -> "Kind":
        base = _BASES[code & 0o77] if code & 0o77 < len(_BASES) else "USER"
        return cls(base, frozenset(name for n, name in enumerate(_QUALIFIERS) if code & 0o100 << n) - _OF_STORAGE)

    @classmethod
    def named(cls, name: str) -> "Kind | None":
        base, *qualifiers = name.split("_")
        if base not in _BASES or set(qualifiers) - set(_QUALIFIERS):
            return None
        return cls(base, frozenset(qualifiers) - _OF_STORAGE)

    def __str__(self) -> str:
        return "_".join([self.base, *(name for name in "E0NDATZV" if name in self.qualifiers)])

    @property
    def orders(self) -> int:
        """Of deltas."""
        return len(self.qualifiers & set("DAT"))

    @property
    def energies(self) -> list[str]:
        """What follows the coefficients in each frame, in order: C0, and the log energy."""
        return [name for name in "0E" if name in self.qualifiers]

    def coefficients(self, width: int) -> int | None:
        """How many a frame of this width has, or None if it cannot be of this kind."""
        statics, rest = divmod(width + ("N" in self.qualifiers), self.orders + 1)
        return None if rest or statics <= len(self.energies) else statics - len(self.energies)
