"""The run folder. It is built out of sight and appears whole, and a different run never replaces it."""

import copy
import glob
import hashlib
import itertools
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipnet_visemes import __version__, termination
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.tables import format_rows, read_table
from lipnet_visemes.formats.text import read_bytes, read_text
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.facts import Facts, SystemFacts
from lipnet_visemes.store.files import read_json, write_atomically, write_json
from lipnet_visemes.store.places import shareable, shareable_settings

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 4
_FIRST_WITH_CHECKSUMS = 4
ABOUT = "run.json"
PARTS, TRACKERS, PROJECTED = "parts", "models/trackers.d", "two-visemes.safetensors"
AUDIO, SPLIT, TRAINED_ON = "audio", "split.csv", "trained-on.json"
_FIRST_RELEASED = 3
_IDENTITY = {"settings": "other settings", "version": "another version", "data": "other data", "plugins": "other code"}


def file_name(text: str) -> str:
    """A user's name for something, made safe as part of a file's."""
    return re.sub(r"[^\w-]", "_", text)[:80]


def distinct_file_names(texts: Sequence[str]) -> dict[str, str]:
    """Names that would be the same on any disk are numbered."""
    names, taken = {}, set()
    for text in sorted(texts, key=lambda text: file_name(text) != text):
        tried = (f"{file_name(text)}-{n}" if n > 1 else file_name(text) for n in itertools.count(1))
        names[text] = next(name for name in tried if name.casefold() not in taken)
        taken.add(names[text].casefold())
    return names


def model_of(system: Mapping[str, Any]) -> Path:
    """Where one of a run's `systems` is saved. One that has a `speaker` is that speaker's alone."""
    return Path("models", file_name(system.get("speaker", "")), re.sub(r"[^\w-]", "_", system["name"]))


def name_of(system: Mapping[str, Any]) -> str:
    return f"{system['part']}-{system['map']}" if "part" in system else system["name"]


def front_end_of(system: Mapping[str, Any]) -> Path:
    return model_of(system).with_name("front_end")


def _checksum(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


class Run:
    """A run folder, to read."""

    def __init__(self, folder: Path) -> None:
        if not (folder / ABOUT).is_file():
            raise InputError(f"{folder}: " + (f"is not a run: it has no {ABOUT}" if folder.exists() else "is missing"))
        self.folder = folder
        self.about: Facts = read_json(folder / ABOUT)
        if not isinstance(self.about, dict) or not isinstance(self.about.get("format"), int):
            raise InputError(f"{folder}: is not a run: its {ABOUT} was written by something else")
        if self.about["format"] > FORMAT:
            raise InputError(f"{folder}: has format {self.about['format']}, newer than {FORMAT}; upgrade to open it")
        if self.about["format"] < _FIRST_RELEASED:
            raise InputError(f"{folder}: has format {self.about['format']}, which no release wrote; train it again")

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Turn what goes wrong in reading files that were edited or mixed up into one message."""
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError, RuntimeError, StopIteration) as error:
            if isinstance(error, InputError) or "out of memory" in str(error):
                raise
            raise InputError(
                f"{self.folder}: its files are damaged, or do not belong together ({error!r:.200})"
            ) from error

    def verified(self, stem: Path | str) -> Path:
        """Where a model's files are, or a folder of them, once they are known to match their checksums."""
        if "evaluated" in self.about:
            raise InputError(f"{self.folder}: holds only the scores of {self.about['evaluated']}; give that run")
        if self.about["format"] >= _FIRST_WITH_CHECKSUMS or "checksums" in self.about:
            checksums, stem = self.about["checksums"], Path(stem)
            there = [*(self.folder / stem).parent.glob(f"{stem.name}.*"), *(self.folder / stem).glob("[0-9]*")]
            for path in (path for path in there if path.suffix in (".json", ".safetensors")):
                name = path.relative_to(self.folder).as_posix()
                if checksums.get(name) != _checksum(path):
                    raise InputError(f"{self.folder}: its files are damaged: {name} does not match its checksum")
        return self.folder / stem

    def part(self, name: str) -> "Run":
        return Run(self.folder / PARTS / file_name(name))

    def holding(self, system: Mapping[str, Any]) -> "Run":
        """This run, or the part of it that has the files of one of its systems."""
        return self.part(system["part"]) if "part" in system else self

    def systems(self, name: str | None = None, speaker: str | None = None) -> list[SystemFacts]:
        """Those with this name, model, map or part, if one is given. In a study, they are one speaker's."""
        systems = self.about["systems"]
        speakers = list(dict.fromkeys(entry["speaker"] for entry in systems if "speaker" in entry))
        if speakers and speaker not in speakers:
            raise InputError(
                f"{self.folder} has models for each speaker, so name one with --speaker: {listing(speakers, 50)}"
            )
        systems = [entry for entry in systems if entry.get("speaker", speaker) == speaker]
        named = [
            entry
            for entry in systems
            if name in (None, name_of(entry), entry["name"], entry["system"], entry["map"], entry.get("part"))
        ]
        if not named:
            raise InputError(f"{self.folder} has no system {name!r}; it has {listing(map(name_of, systems), 40)}")
        return named

    def best_system(self, name: str | None = None, speaker: str | None = None) -> SystemFacts:
        """Of `systems`, the best on validation data. One that listens is chosen only if no other is left."""
        return max(
            self.systems(name, speaker), key=lambda entry: (entry["system"] != AUDIO, entry["validation_accuracy"])
        )

    def frame(self, name: str) -> "pd.DataFrame":
        from lipnet_visemes.store.tables import read_frame  # recognising needs no pandas

        return read_frame(self.folder / name)

    def settings(self) -> dict[str, Any]:
        """Those of `config.yaml`, as plain values. Nothing that they name is imported."""
        import yaml

        try:
            return dict(yaml.safe_load(read_text(self.folder / "config.yaml")))
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise InputError(f"{self.folder / 'config.yaml'}: is missing or damaged") from error

    def table(self, name: str, *columns: str) -> list[dict[str, str]]:
        return [record for _, record in read_table(self.folder / name, columns)]


class RunWriter:
    """Collects a run's files in a hidden folder beside `out`. `settings` identifies what was asked for."""

    def __init__(self, out: Path, settings: str) -> None:
        self.out, self.part_name = out, ""
        self.about: Facts = {"format": FORMAT, "version": __version__, "settings": settings, "notes": []}
        self.timings: dict[str, float] = {}
        self._hidden = out.resolve().with_name(f".{out.resolve().name}")
        self.folder = Path(f"{self._hidden}.{uuid.uuid4().hex[:8]}.partial")
        self.unfinished = Cache(Path(f"{self._hidden}.resume"))
        """Work that outlives a killed or partly failed run, until one finishes whole."""

    def __enter__(self) -> "RunWriter":
        from filelock import FileLock  # slow to import, and reading a run needs none

        self.check_free()
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        # A writer holds its lock for as long as it lives, so a lock that is free marks what a killed one left.
        for lock in self.folder.parent.glob(f"{glob.escape(self._hidden.name)}.{'[0-9a-f]' * 8}.lock"):
            with suppress(OSError, NotImplementedError), FileLock(lock, timeout=0):
                shutil.rmtree(lock.with_suffix(".partial"), ignore_errors=True)
                lock.unlink()
        self._lock = FileLock(self.folder.with_suffix(".lock"), thread_local=False)
        with suppress(NotImplementedError):  # some shared disks have no locks
            self._lock.acquire()
        self.folder.mkdir()
        self._guard = termination.cleaning_up(self.discard)
        self._guard.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()
        self._lock.release()
        self._guard.__exit__(None, None, None)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.with_suffix(".lock").unlink(missing_ok=True)

    def part(self, name: str) -> "RunWriter":
        """The writer of a run inside this one, which is published with it."""
        part = copy.copy(self)
        part.out, part.folder, part.timings = self.out / PARTS / name, self.folder / PARTS / name, {}
        part.about = {"format": FORMAT, "version": __version__, "settings": self.about["settings"], "notes": []}
        part.about["plugins"], part.part_name = self.about.get("plugins", ""), name
        return part

    def check_free(self) -> None:
        """Refuse an `out` that holds anything but this same run, as far as its identity is known yet."""
        if not self.out.exists() or (self.out.is_dir() and not any(self.out.iterdir())):
            return
        if not (self.out / ABOUT).is_file():
            raise InputError(f"out={self.out} exists and is not a run; choose another out=")
        existing = Run(self.out).about
        for key, cause in _IDENTITY.items():
            if key in self.about and existing.get(key) != self.about.get(key):
                raise InputError(f"out={self.out} holds a run made with {cause}; choose another out=, or delete it")

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.add_seconds(name, time.perf_counter() - start)

    def add_seconds(self, stage: str, seconds: float) -> None:
        self.timings[stage] = round(self.timings.get(stage, 0) + seconds, 3)

    def write_frames(self, tables: Mapping[str, "pd.DataFrame"]) -> None:
        from lipnet_visemes.store.tables import write_frame

        for name, table in tables.items():
            write_frame(self.folder / name, table)

    @property
    def inputs(self) -> list[object]:
        """Digests of all that the results depend on: the settings, the data and the plug-ins' code."""
        return [self.about.get(key) for key in ("settings", "data", "plugins")]

    def write_table(self, name: str, rows: Iterable[Sequence[object]]) -> None:
        write_atomically(self.folder / name, format_rows(rows).encode())

    def finish(self, notes: list[str], problems: Iterable[Sequence[object]], report: Callable[[Run], None]) -> None:
        """Write the last of the files, and then the report that is made from them."""
        self.about["notes"] = notes
        self.write_table("problems.csv", [("id", "side", "action", "cause"), *problems])
        self.write_summary()
        with self.stage("report"):
            report(Run(self.folder))
        self.write_summary()

    def write_summary(self) -> None:
        models = sorted(path for path in (self.folder / "models").rglob("*") if path.is_file())
        added: dict[str, Any] = {
            "notes": list(map(shareable, self.about["notes"])),
            "checksums": {path.relative_to(self.folder).as_posix(): _checksum(path) for path in models},
        }
        added |= shareable_settings(
            {key: value for key, value in self.about.items() if key in ("failures", "tracking")}
        )
        write_json(self.folder / "timings.json", self.timings)
        write_json(self.folder / ABOUT, {**self.about, **added})

    def publish(self) -> None:
        """Move the run into place. A repeat of the same run replaces its own files, and leaves any others."""
        self._move()
        if not self.about.get("failures"):
            shutil.rmtree(self.unfinished.folder, ignore_errors=True)

    def _move(self) -> None:
        try:
            self.folder.rename(self.out.resolve())
        except OSError:
            try:
                self.check_free()
            except InputError as error:
                kept = self.folder.rename(self.folder.with_name(self.folder.stem[1:]))
                raise InputError(f"{error}. This run is in {kept}") from error
            for path in sorted((p for p in self.folder.rglob("*") if p.is_file()), key=lambda p: p.name == ABOUT):
                write_atomically(self.out / path.relative_to(self.folder), path.read_bytes())
