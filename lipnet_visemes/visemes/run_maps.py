"""The maps that a run's systems were trained on."""

from pathlib import Path

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run, model_of, name_of
from lipnet_visemes.visemes.maps import VisemeMap, load_map


def _from_elsewhere(name: str, run: Run) -> VisemeMap:
    if VisemeMap(name, {}).is_learned and not Path(name).is_file():
        maps = listing(dict.fromkeys(entry["map"] for entry in run.about["systems"]))
        raise InputError(f"{run.folder} has no map {name}; it has {maps}")
    return load_map(name)


def map_of_run(run: Run, name: str, system: str | None = None, speaker: str | None = None) -> VisemeMap:
    """The run's own map of this name, such as `bear`, or else a published map or a map file.

    Where several parts have learned one, it is that of the part which holds the `system`.
    """
    with run.checked():
        chosen = run.best_system(system, speaker)
        named = [entry for entry in run.about["systems"] if entry["map"] == name]
        named = [entry for entry in named if entry.get("speaker") == chosen.get("speaker")]
        if not named:
            return _from_elsewhere(name, run)
        entry = max(named, key=lambda entry: (entry.get("part") == chosen.get("part"), name_of(entry)))
        stem = run.holding(entry).verified(model_of(entry))
        return VisemeMap(**read_json(stem.with_suffix(".json"))["map"])
