"""Find a file whose path was typed on another machine."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PureWindowsPath


def folded(name: str) -> str:
    """The same for names that differ only in letter case or in how their accents are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()


@lru_cache(256)
def _entries(folder: Path, changed: int) -> dict[str, list[Path]]:
    entries: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        entries.setdefault(folded(path.name), []).append(path)
    return entries


def _loosely(folder: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not (folder / part).exists():
            if (
                not folder.is_dir()
                or len(same := _entries(folder, folder.stat().st_mtime_ns).get(folded(part), [])) != 1
            ):
                return None
            part = same[0].name
        folder /= part
    return folder


def locate(folder: Path, typed: str, moved: bool = False) -> Path:
    """The path relative to a folder, with either kind of slash and in any letter case; as typed if there is none.

    A path from the root or from a drive, or any path if the files may have `moved`, is also tried from each of its
    folders down.
    """
    text, windows = typed.replace("\\", "/"), PureWindowsPath(typed)
    path = Path(text) if not text.startswith("~/") else Path.home() / text[2:]
    try:
        if (folder / path).exists():
            return folder / path
        parts = windows.parts[bool(windows.anchor) :]
        tails = (parts[n:] for n in range(len(parts) if moved or windows.anchor else 1))
        return next(filter(None, (_loosely(folder, tail) for tail in tails if tail)), folder / path)
    except OSError:
        return folder / path


def locate_all(folder: Path, typed: Iterable[str], moved: bool = False) -> dict[str, Path]:
    """As `locate`, but paths that were typed differently never become one file by losing their folders."""
    located = {text: locate(folder, text, moved) for text in set(typed)}
    names: dict[Path, set[str]] = {}
    for text, path in located.items():
        names.setdefault(path, set()).add(folded(str(PureWindowsPath(text))))
    for text, path in located.items():
        if len(names[path]) > 1 and (moved or PureWindowsPath(text).anchor):
            located[text] = folder / text.replace("\\", "/")
    return located
