"""Overrides as users type them, made into what Hydra's grammar takes."""

import re
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from lipnet_visemes.errors import InputError

SET_ASIDE = "compare.given."
"""Under a comparison, the models' keys go here, since the whole command's model may lack one meant for another."""

OPEN = r"(features\.encoder|callbacks\.clustering\.method|trainer\.logger)\b|model\.network\.(?!_target_)"
"""The keys of plug-ins, which the config cannot list."""

_PATH_KEYS = {"corpus.root", "corpus.test", "corpus.mlf", "corpus.dictionary", "corpus.speaker_pattern", "out", "cache"}
_PATH_KEYS |= {"language.lexicon", "language.arpa", "language.vowels", "tracking.labels"}


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def value_of(override: str) -> Any:
    if "=" not in override or not _parses(override):
        raise InputError(f"{override!r} is not key=value; a value with a space needs quotes")
    if (parsed := OverridesParser.create().parse_override(override)).is_sweep_override():
        raise InputError(f"{override}: put a list in brackets")
    return parsed.value()


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        return False
    return True


def _in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _items_quoted(value: str) -> str:
    """Quote what Hydra would refuse among the items of a list, of a mapping, or of a sweep."""

    def item(match: re.Match[str]) -> str:
        key, text = match[1] or "", match[2]
        return match[0] if _parses(f"key={text}") else key + _in_quotes(text)

    key = r"((?:\w+:\s*)?)" if value.startswith("{") else "()"
    return re.sub(key + r"""('[^']*'|"[^"]*"|[^\s,\[\]{}](?:[^,\[\]{}]*[^\s,\[\]{}])?)""", item, value)


def quoted(argument: str, sweeping: bool = False) -> str:
    """Keep a value as it was typed. Hydra's grammar would refuse accents and brackets, and read `1e3` as 1000."""
    key, equals, value = argument.partition("=")
    if not equals or key.startswith("-"):
        return argument
    is_text = bool(value) and value[0] not in "'\"[{" and value != "null" and "${" not in value
    if is_text and key.lstrip("+") in _PATH_KEYS and not sweeping:
        return f"{key}={_in_quotes(value)}"
    is_several = not is_text or (sweeping and "," in value)
    for tried in value, _items_quoted(value) if is_several else _in_quotes(value):
        if _parses(f"{key}={tried}"):
            return f"{key}={tried}"
    raise InputError(
        f"{argument} cannot be read. Put text in quotes, inside the shell's own: "
        f"\"{key}='some text'\", or for a list \"{key}=['a','b']\""
    )


def prepared(arguments: Sequence[str], sweeping: bool = False) -> list[str]:
    """Quote the values, and spare users the pluses for their plug-ins' keys."""
    overrides, keys = [quoted(argument, sweeping) for argument in arguments], list(map(key_of, arguments))
    if "corpus._target_" in keys and "corpus" not in keys:
        overrides.insert(keys.index("corpus._target_"), "corpus=custom")

    def placed(override: str) -> str:
        key = key_of(override)
        if override.startswith("~") or "=" not in override:
            return override
        if "experiment=compare" in overrides and key.startswith(("model.", "training.")):
            return f"++{SET_ASIDE}{override.lstrip('+')}"
        is_of_reader = key.startswith("corpus.") and "corpus._target_" in keys
        return f"++{override.lstrip('+')}" if is_of_reader or re.match(OPEN, key) else override

    return list(map(placed, overrides))
