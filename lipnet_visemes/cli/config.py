"""From Hydra's config to objects."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import lipnet_visemes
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


def composed(overrides: Sequence[str]) -> dict[str, Any]:
    try:
        with (
            nullcontext()
            if GlobalHydra.instance().is_initialized()
            else hydra.initialize_config_dir(str(CONF), version_base="1.3")
        ):
            values: Any = OmegaConf.to_container(hydra.compose("config", list(overrides)), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).split("Config search path")[0].strip()) from error
    return values


def quoted(argument: str, sweeping: bool = False) -> str:
    """Keep a path as it was typed. Hydra's grammar would refuse accents and brackets, and read `1e3` as 1000."""
    key, _, value = argument.partition("=")
    if not value or key.startswith("-") or value[0] in "'\"[{" or value == "null" or "${" in value:
        return argument
    try:
        OverridesParser.create().parse_override(argument)
        if key not in _PATH_KEYS or sweeping:
            return argument
    except HydraException:
        pass
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
