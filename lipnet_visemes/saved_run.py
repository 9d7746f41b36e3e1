"""A run folder, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipnet_visemes.errors import InputError, as_list, as_path, check_choice
from lipnet_visemes.plugins import Trust
from lipnet_visemes.store.run import Run, file_name

if TYPE_CHECKING:  # each takes a while to import, and a program may need only one
    import pandas as pd

    from lipnet_visemes.corpora.corpus import Corpus
    from lipnet_visemes.recogniser.recogniser import Recogniser, Source
    from lipnet_visemes.recogniser.system import Word


@dataclass(frozen=True)
class SavedRun:
    """A run's results and its recognisers, as `train` and `load` give them. The tables are those of docs/runs.md."""

    folder: Path
    system: str | None = None
    speaker: str | None = None
    trust: Trust = ()
    device: str = "auto"
    decoder: str = "auto"
    cache: str | Path | None = None

    def __repr__(self) -> str:
        return f"<SavedRun {self.folder}>"

    def _table(self, name: str) -> "pd.DataFrame":
        return Run(self.folder).frame(name)

    @property
    def results(self) -> "pd.DataFrame":
        """`results.csv`: the test counts, with a row for each system, speaker and unit."""
        return self._table("results.csv")

    @property
    def validation(self) -> "pd.DataFrame":
        """`validation.csv`: the same columns, for the held-out folds."""
        return self._table("validation.csv")

    @property
    def hypotheses(self) -> "pd.DataFrame":
        """`hypotheses.csv`: each system's words for each test utterance."""
        return self._table("hypotheses.csv")

    @property
    def word_errors(self) -> "pd.DataFrame":
        """The test word error in percent, pooled over the speakers, with a row for each system, map and protocol."""
        from lipnet_visemes.store.tables import word_errors

        return word_errors(self.results, "system", "features", "map", "protocol").reset_index()

    @property
    def maps(self) -> dict[str, dict[str, list[str]]]:
        """The maps that were trained, by name, each as `{viseme: [phonemes]}`. A part's is `<part>/<name>`."""
        from lipnet_visemes.visemes.maps import read_map

        paths = sorted([*self.folder.glob("maps/*.csv"), *self.folder.glob("parts/*/maps/*.csv")])
        names = ("/".join([*path.relative_to(self.folder).parts[1:-2], path.stem]) for path in paths)
        return {name: read_map(path).visemes for name, path in zip(names, paths, strict=True)}

    @property
    def report(self) -> Path:
        """Where `report.html` is."""
        return self.folder / "report.html"

    def confusions(self, unit: str = "phoneme", system: str | None = None) -> "pd.DataFrame":
        """A system's test confusions of each `word`, `phoneme` or `viseme`. The rows are the true labels."""
        import pandas as pd

        from lipnet_visemes.scoring.confusion import read_confusion

        check_choice("unit", unit, ("word", "phoneme", "viseme"))
        if "study" in (run := Run(self.folder)).about:
            raise InputError(f"{self.folder}: a study's confusions are by speaker and fold, in confusions/")
        entry = run.best_system(system or self.system)
        confusion = read_confusion(run.holding(entry).folder / f"confusions/{file_name(entry['name'])}-{unit}.csv")
        return pd.DataFrame(confusion.matrix.astype(int), confusion.labels, confusion.labels)

    @property
    def _cache_folder(self) -> Path | None:
        return None if self.cache is None else as_path(self.cache)

    @cached_property
    def recogniser(self) -> "Recogniser":
        """The chosen system, which also gives n-best lists and confidences."""
        from lipnet_visemes.recogniser.recogniser import Recogniser

        choices = self.system, self.speaker, self._cache_folder, self.decoder, self.device, self.trust
        return Recogniser.load(self.folder, *choices)

    def transcribe(self, clips: Sequence["Source"]) -> list["list[Word] | InputError"]:
        """Each clip's words, as `(text, start, end)` in seconds. One that cannot be used gives its error instead.

        A clip is a file, or an array of the kind that the run was trained on, at that frame rate.

            (words,) = run.transcribe(["clip.mpg"])
            print(" ".join(word.text for word in words))
        """
        return self.recogniser.transcribe(clips)

    def evaluate(
        self, corpus: "Corpus", out: str | Path, lexicon: str | Path | None = None, **split: Any
    ) -> "SavedRun":
        """Score the systems on another corpus, as `lipnet-visemes evaluate` does, and return those scores as a run.

        The keywords are the `corpus` keys that choose the test set, such as `test_speakers`.
        """
        from lipnet_visemes.corpora.corpus import checked
        from lipnet_visemes.corpora.splits import SPLIT_KEYS, Split
        from lipnet_visemes.experiments.evaluate import Choices, TestSet, evaluate, test_utterances

        for key in split:
            if key not in SPLIT_KEYS:
                raise InputError(
                    f"evaluate takes lexicon, {', '.join(SPLIT_KEYS)}, but not {key}; see load for the rest"
                )
        corpus = checked(corpus)
        chosen = Split(**{key: x for key, x in corpus.source.get("keys", {}).items() if key in SPLIT_KEYS} | split)
        choices = Choices(self.system, self.speaker, self._cache_folder, self.decoder, self.device, self.trust)
        test = TestSet(corpus, test_utterances(corpus, chosen), chosen.max_lost, as_path(lexicon) if lexicon else None)
        evaluate(Run(self.folder), test, choices, as_path(out))
        return SavedRun(as_path(out))


def load(
    folder: str | Path,
    system: str | None = None,
    speaker: str | None = None,
    trust: Trust | str = (),
    device: str = "auto",
    decoder: str = "auto",
    cache: str | Path | None = None,
) -> SavedRun:
    """Open a run folder. Its models are read when they are first used.

    Args:
        system: a system's name, model, map or part. By default, the best on validation data.
        speaker: whose normalisation or models to use, or `new` to adapt to the clips.
        trust: the names of your modules that the run may import a network or an encoder from, or those classes.
            Nothing else is imported.
        device: `cpu`, `cuda` or `cuda:N`. By default, a GPU where there is one.
        decoder: `k2` or `viterbi`.
        cache: the cache folder. By default, the user's.

    For example, `load("runs/a", trust=["mine"]).transcribe(["clip.npy"])`.
    """
    return SavedRun(Run(as_path(folder)).folder, system, speaker, as_list(trust), device, decoder, cache)
