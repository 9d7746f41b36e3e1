"""Lip-reading video in; phoneme-to-viseme maps, recognisers and a report out.

    import lipnet_visemes as lv

    run = lv.train(lv.read_corpus("grid", "data/grid"), model=lv.Triphone(), out="runs/grid")
    run.results
    lv.load("runs/grid").transcribe(["clip.mpg"])

Each name is imported when it is first used, since torch and Lightning take seconds.
"""

from importlib import import_module

__version__ = "0.4.0"

TYPE_CHECKING = False  # as typing's, which is slow to import
if TYPE_CHECKING:
    from lipnet_visemes.api import merge_runs, read_corpus, train
    from lipnet_visemes.corpora.corpus import Corpus, Utterance
    from lipnet_visemes.errors import InputError
    from lipnet_visemes.models.ctc import Ctc, LipNet, Tcn
    from lipnet_visemes.models.hybrid import Hybrid
    from lipnet_visemes.models.monophone import Monophone
    from lipnet_visemes.models.triphone import Triphone
    from lipnet_visemes.saved_run import SavedRun, load
    from lipnet_visemes.visemes.annealing import LooksAndWords
    from lipnet_visemes.visemes.clusterers import ByConfusions, Evidence
    from lipnet_visemes.visemes.maps import VisemeMap

__all__ = [
    "ByConfusions",
    "Corpus",
    "Ctc",
    "Evidence",
    "Hybrid",
    "InputError",
    "LipNet",
    "LooksAndWords",
    "Monophone",
    "SavedRun",
    "Tcn",
    "Triphone",
    "Utterance",
    "VisemeMap",
    "load",
    "merge_runs",
    "read_corpus",
    "train",
]

_MODULES = {
    "api": ["merge_runs", "read_corpus", "train"],
    "corpora.corpus": ["Corpus", "Utterance"],
    "errors": ["InputError"],
    "models.ctc": ["Ctc", "LipNet", "Tcn"],
    "models.hybrid": ["Hybrid"],
    "models.monophone": ["Monophone"],
    "models.triphone": ["Triphone"],
    "saved_run": ["SavedRun", "load"],
    "visemes.annealing": ["LooksAndWords"],
    "visemes.clusterers": ["Evidence", "ByConfusions"],
    "visemes.maps": ["VisemeMap"],
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
