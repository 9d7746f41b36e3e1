"""From Hydra's config to objects."""

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

import lipnet_visemes
from lipnet_visemes.cli.keys import check_keys, unknown_key
from lipnet_visemes.errors import InputError

_PACKAGE = Path(lipnet_visemes.__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel, or in a clone
_PATH_KEYS = {"corpus.root", "corpus.test", "corpus.mlf", "corpus.dictionary", "corpus.speaker_pattern", "out", "cache"}
_PATH_KEYS |= {"language.lexicon", "language.arpa", "language.vowels", "tracking.labels"}


def build(node: Any) -> Any:
    """Instantiate a `_target_`, letting its own complaint through."""
    try:
        return hydra.utils.instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause: BaseException | None = error
        while isinstance(cause, InstantiationException):
            cause = cause.__cause__
        if isinstance(cause, InputError | OSError):
            raise cause from None
        raise InputError(str(error)) from error


def settings_of(config: DictConfig) -> dict[str, Any]:
    typed: Any = OmegaConf.to_container(config)
    check_keys(typed)
    try:
        values: Any = OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error)) from error
    return values


def _compose(overrides: Sequence[str]) -> DictConfig:
    with (
        nullcontext()
        if GlobalHydra.instance().is_initialized()
        else hydra.initialize_config_dir(str(CONF), version_base="1.3")
    ):
        return hydra.compose("config", list(overrides))


def explained(error: Exception, overrides: Sequence[str]) -> InputError:
    """Hydra's advice for a key that it does not know is to add it with a plus, which only suits Lightning's."""
    found = re.match(r"Could not override '([^']+)'\.\s+To append", str(error))
    if found and not found[1].startswith(("trainer.", "hydra", "study.slurm")):
        groups = [typed for typed in overrides if (CONF / typed.partition("=")[0]).is_dir() and "," not in typed]
        with suppress(HydraException):
            known: Any = OmegaConf.to_container(_compose(groups))
            return unknown_key(found[1], known)
    return InputError(str(error).split("Config search path")[0].strip())


def composed(overrides: Sequence[str]) -> dict[str, Any]:
    try:
        return settings_of(_compose(overrides))
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error, overrides) from error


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

    def item(found: re.Match[str]) -> str:
        key, text = found[1] or "", found[2]
        return found[0] if _parses(f"key={text}") else key + _in_quotes(text)

    key = r"((?:\w+:\s*)?)" if value.startswith("{") else "()"
    return re.sub(key + r"""('[^']*'|"[^"]*"|[^\s,\[\]{}](?:[^,\[\]{}]*[^\s,\[\]{}])?)""", item, value)


def quoted(argument: str, sweeping: bool = False) -> str:
    """Keep a value as it was typed. Hydra's grammar would refuse accents and brackets, and read `1e3` as 1000."""
    key, equals, value = argument.partition("=")
    if not equals or key.startswith("-"):
        return argument
    is_text = bool(value) and value[0] not in "'\"[{" and value != "null" and "${" not in value
    if is_text and key in _PATH_KEYS and not sweeping:
        return f"{key}={_in_quotes(value)}"
    is_several = not is_text or (sweeping and "," in value)
    for tried in value, _items_quoted(value) if is_several else _in_quotes(value):
        if _parses(f"{key}={tried}"):
            return f"{key}={tried}"
    raise InputError(
        f"{argument} cannot be read. Put text in quotes, inside the shell's own: "
        f"\"{key}='some text'\", or for a list \"{key}=['a','b']\""
    )
