"""The tokens of an HTK model file, which may be text, or binary as `-B` saves it."""

import re
import struct

import numpy as np

_TEXT_TOKEN = re.compile(r'<[^<>]*>|"(?:[^"\\\n]|\\.)*"|[^\s<]+')
_TOKEN_BESIDE_BINARY = re.compile(rb'\s*(?::(.)|(<[^<>]*>|"(?:[^"\\\n]|\\.)*"|~.|[^\s<]+))', re.DOTALL)

# In a binary file a keyword is a colon and its place in this list.
_KEYWORDS = dict(
    enumerate(
        "BEGINHMM USE ENDHMM NUMMIXES NUMSTATES STREAMINFO VECSIZE NULLD POISSOND GAMMAD RELD GEND DIAGC FULLC XFORMC "
        "STATE TMIX MIXTURE STREAM SWEIGHTS MEAN VARIANCE INVCOVAR XFORM GCONST DURATION INVDIAGC TRANSP".split()
    )
) | {91: "PARENTXFORM", 109: "INPUTXFORM", 119: "HMMSETID"}

# What follows a keyword, big-endian: fixed fields, or a count and then values of a type, for each of so many axes.
_FIELDS = dict.fromkeys(["NUMMIXES", "NUMSTATES", "VECSIZE", "STATE", "STREAM"], ">h") | {
    "MIXTURE": ">hf",
    "GCONST": ">f",
}
_ARRAYS = dict.fromkeys(["MEAN", "VARIANCE", "SWEIGHTS"], (">f4", 1)) | {"TRANSP": (">f4", 2), "STREAMINFO": (">i2", 1)}
_BARE = {"BEGINHMM", "ENDHMM", "NULLD", "DIAGC", "HMMSETID"}


def text_tokens(text: str) -> list[str]:
    return [token.upper() if token.startswith("<") else token for token in _TEXT_TOKEN.findall(text)]


def binary_tokens(content: bytes) -> list[str]:
    """The tokens that the same models would have as text, up to the first keyword whose fields are not known."""
    tokens, at = list[str](), 0
    while match := _TOKEN_BESIDE_BINARY.match(content, at):
        at = match.end()
        if match[2]:
            tokens += text_tokens(match[2].decode())
            continue
        keyword = _KEYWORDS.get(match[1][0], f"KEYWORD {match[1][0]}")
        tokens.append(f"<{keyword}>")
        try:
            if keyword in _FIELDS:
                tokens += map(str, struct.unpack_from(_FIELDS[keyword], content, at))
                at += struct.calcsize(_FIELDS[keyword])
            elif keyword in _ARRAYS:
                (kind, axes), (size,) = _ARRAYS[keyword], struct.unpack_from(">H", content, at)
                values = np.frombuffer(content, kind, size**axes, at + 2)
                tokens += [str(size), *map(str, values.tolist())]
                at += 2 + values.nbytes
            elif keyword not in _BARE:
                break
        except (struct.error, ValueError):  # the file is cut short
            break
    return tokens
