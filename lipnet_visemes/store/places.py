"""Keep the user's folders out of a run, which is made to be shared.

A path under the home folder is written from `~`, and any other absolute path as `…/` and its last part. Where the
corpus really is stays on this machine, for `export`.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lipnet_visemes.errors import InputError, as_path
from lipnet_visemes.folders import state_folder
from lipnet_visemes.store.files import read_json, write_json

HIDDEN = "…/"
_CORPUS_PATHS = "root", "test", "mlf", "dictionary"
_NOT_PATHS = {"speaker_pattern", "speakers", "test_speakers"}

# A folder's name may hold spaces, but neither ends with one nor holds the colon and space that end a path in a message.
# Nor does it hold the start of another override.
_FOLDER = r"(?:(?:(?!: |\s[\w.+~]+=)[^/\\\n])*[^/\\\s][/\\]+)"
_ABSOLUTE = re.compile(
    rf"""(?:(?<![^\s'"(=\[,])/(?![^/]{{1,3}}/(?:[\s,.;]|$))|(?:[^\s'"=]*/)?\b[A-Za-z]:[/\\]){_FOLDER}*(?=[^\s/])"""
)


def shareable(text: str) -> str:
    """A message or a setting, with the folders of its absolute paths left out."""
    if len(Path.home().parts) > 1:
        for home in {str(Path.home()), str(Path.home().resolve())}:
            text = re.sub(rf"""(?<![^\s'"(=\[,])(?:\.\./)*(?:\.\.)?{re.escape(home)}(?![\w.-])""", "~", text)
    return _ABSOLUTE.sub(HIDDEN, re.sub(r"(?<=[^/\s])/+$", "", text) if os.path.isabs(text) else text)  # noqa: PTH117


def shareable_settings(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            shareable(key) if isinstance(key, str) else key: inner if key in _NOT_PATHS else shareable_settings(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(shareable_settings, value))
    return shareable(value) if isinstance(value, str) else value


def _note(settings: str) -> Path:
    return state_folder() / "corpora" / f"{re.sub(r'[^0-9a-f]', '', settings)}.json"


def remember_corpus(settings: str, corpus: Mapping[str, Any]) -> None:
    """Note where the files are that the run with these `settings` read, if the run itself cannot say."""
    typed = {key: str(corpus[key]) for key in _CORPUS_PATHS if corpus.get(key)}
    if hidden := {key: path for key, path in typed.items() if shareable(path).startswith(HIDDEN)}:
        with suppress(OSError):  # `export` then needs --root
            write_json(_note(settings), hidden)


def located(settings: str, corpus: Mapping[str, Any], root: Path | None) -> dict[str, Any]:
    """A run's corpus settings with their paths whole again. A file that is not noted is looked for beside the root."""
    keys = dict(corpus)
    with suppress(InputError):
        keys |= {key: path for key, path in read_json(_note(settings)).items() if as_path(path).exists()}
    keys |= {"root": root} if root else {}
    if str(keys.get("root")).startswith(HIDDEN):
        raise InputError(f"the run does not say where its corpus {keys['root']} is")
    for key in _CORPUS_PATHS:
        if str(keys.get(key)).startswith(HIDDEN):
            folder = as_path(keys["root"])
            keys[key] = (folder if folder.is_dir() else folder.parent) / keys[key].removeprefix(HIDDEN)
    return keys
