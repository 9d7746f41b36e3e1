"""What the commands that go through files one by one have in common."""

import sys
from collections.abc import Sequence
from pathlib import Path

from lipnet_visemes.errors import InputError, listing


def names_of(files: Sequence[Path]) -> list[str]:
    """Each file's stem or folder's name, after that of the folder that holds it if names repeat."""
    names = [path.resolve().name if path.is_dir() else path.stem for path in files]
    if len({name.casefold() for name in names}) < len(set(files)):
        return [f"{path.absolute().parent.name}_{name}" for path, name in zip(files, names, strict=True)]
    return names


def stems(files: Sequence[Path], out: Path, suffixes: Sequence[str], force: bool) -> list[str]:
    """What to call each file's outputs. None may replace a file."""
    names = names_of(files)
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("two of the files have the same name and folder, so their outputs could not be told apart")
    targets = [out / (name + suffix) for name in names for suffix in suffixes]
    if inputs := {path.resolve() for path in files}.intersection(path.resolve() for path in targets):
        raise InputError(f"{listing(inputs, 3)} would be replaced by its own output; choose another --out")
    if not force and (there := [path for path in targets if path.exists()]):
        raise InputError(f"{listing(there, 3)}: already there; choose another --out, or give --force")
    return names


def failed(path: Path, error: InputError) -> str:
    print(f"error: {path}: {(cause := str(error).removeprefix(f'{path}: '))}", file=sys.stderr)
    return cause
