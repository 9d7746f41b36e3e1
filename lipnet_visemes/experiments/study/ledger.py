"""Write what the study's jobs found into the run folder."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.experiments.records import RESULT_COLUMNS, Records
from lipnet_visemes.experiments.study.cells import Cell, Maps
from lipnet_visemes.experiments.study.panel import Panel
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.scoring.alignment import Counts, Tokens, pool
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.files import Arrays, unnest
from lipnet_visemes.store.run import file_name, front_end_of, model_of
from lipnet_visemes.store.study import DSD_AND_DATA, EVERYONE, FOLD_MAPS, REFERENCE
from lipnet_visemes.visemes.distances import most_typical
from lipnet_visemes.visemes.maps import BEAR, PHONEMES, VisemeMap
from lipnet_visemes.visemes.scorer import Scorer

_HYPOTHESES = "system,map,id,speaker,reference,text,protocol,map_speaker,train_speaker,fold,errors".split(",")
_PHONEME_CELL = Cell(REFERENCE, PHONEMES, EVERYONE)


class Ledger:
    def __init__(self, panel: Panel, records: Records) -> None:
        self.panel, self.records, self.setup, self.language = panel, records, panel.setup, panel.language
        self.about = records.writer.about
        self._scorer = Scorer(panel.intake.lexicon, self.setup.evaluation.score_map)
        self._pooled: dict[str, dict[tuple[str, ...], Counts]] = {}
        del records.tables["training.csv"], records.tables["weights.csv"]
        records.tables["hypotheses.csv"] = [_HYPOTHESES]
        records.tables["folds.csv"] = [
            ("id", "speaker", "fold"),
            *((u.id, name, panel.fold_of[u.id]) for name, own in panel.utterances.items() for u in own),
        ]
        panel.intake.describe(self.language, "viterbi")
        first = next(iter(panel.front_ends.values()))
        self.about |= {"features": first.settings.name, "frame_rate": first.frame_rate, "systems": []}
        self.about["train_speakers"] = list(panel.utterances)
        self.about["study"] = {"folds": panel.folds, "maps": self.setup.study.maps, "speakers": {}}

    def _heard(self, arrays: Arrays, name: str = "heard") -> list[tuple[str, ...]]:
        return Ragged(**unnest(name, arrays)).named(self.language.compiler.words)

    def _score(
        self, table: str, trainer: str, rows: Sequence[tuple[Cell, int, Utterance]], heard: Sequence[Tokens]
    ) -> None:
        """Each of the `rows` is a cell, a fold and an utterance that the speaker `trainer`'s model has recognised."""
        counts = {unit: own.by_utterance() for unit, own in self._scorer([u.words for *_, u in rows], heard).items()}
        groups: dict[tuple[Cell, int, str], list[int]] = {}
        for n, (cell, fold, utterance) in enumerate(rows):
            groups.setdefault((cell, fold, utterance.speaker), []).append(n)
        system = self.setup.model.name
        shared = {
            "system": system,
            "features": self.about["features"],
            "train_speaker": trainer,
            "seed": self.setup.seed,
        }
        for (cell, fold, speaker), own in groups.items():
            for unit, table_of_counts in counts.items():
                labels = shared | cell._asdict() | {"test_speaker": speaker, "fold": fold, "unit": unit}
                self.records.score(table, labels, Counts(*table_of_counts[own].sum(0).tolist()))
        if table == "results.csv":
            self.records.tables["hypotheses.csv"] += [
                (
                    system,
                    cell.map,
                    u.id,
                    u.speaker,
                    " ".join(u.words),
                    " ".join(words),
                    cell.protocol,
                    cell.map_speaker,
                    trainer,
                    fold,
                    errors,
                )
                for (cell, fold, u), words, errors in zip(
                    rows, heard, counts["word"][:, 1:].sum(1).tolist(), strict=True
                )
            ]

    def confusions(self, speaker: str, found: Arrays) -> None:
        """What the phoneme recognisers gave. Nested, their words are the validation data of each fold."""
        panel, phones, own = self.panel, sorted(self.language.phones), self.panel.utterances[speaker]
        if self.setup.study.maps == "nested":
            rows = [(_PHONEME_CELL, k, u) for k in range(panel.folds) for u in own if panel.fold_of[u.id] != k]
            self._score("validation.csv", speaker, rows, self._heard(found))
        for k, table in enumerate(found["confusions"]):
            self.records.writer.write_table(
                f"confusions/{file_name(speaker)}/fold{k}.csv", Confusion(phones, table).rows()
            )
        encoder, spoken = panel.front_ends[speaker].encoder, Counter(word for u in own for word in u.words)
        self.about["study"]["speakers"][speaker] = {
            "utterances": len(own),
            "words": dict(spoken),
            "phonemes": dict(Counter(pronounce(spoken.elements(), self.language.lexicon))),
            "shape": len(encoder.aam.shape.modes) if encoder.aam else None,
            "appearance": len(encoder.aam.appearance.modes) if encoder.aam else None,
            "dimensions": len(next(iter(panel.front_ends[speaker].zscores.values())).mean),
            "weights": found["weights"].tolist(),
            "phoneme_weights": found["phoneme_weights"].tolist(),
            "phoneme_accuracy": Confusion(phones, found["confusions"].sum(0)).counts().accuracy,
            "starved": float(found["starved"].mean()),
        }

    def maps(self, maps: Maps) -> None:
        """Every fold's maps, and as a file of its own, the most typical of each learned one."""
        rows: list[Sequence[object]] = [("map", "map_speaker", "fold", "viseme", "phonemes")]
        for (name, speaker), own in maps.by_fold.items():
            rows += [
                (name, speaker, k, *row) for k, one in enumerate(own) for row in one.rows()[1:] if name != PHONEMES
            ]
            if name == BEAR or (name in maps.fixed and name != PHONEMES):
                stem = file_name(f"{name}-{speaker}" if name == BEAR else name)
                self.records.writer.write_table(f"maps/{stem}.csv", most_typical(own, self.language.phones).rows())
        self.records.tables[FOLD_MAPS] = rows
        lexicon = {word: " ".join(variants[0]) for word, variants in self.language.lexicon.items()}
        self.about["study"] |= {"linked": maps.linked, "lexicon": lexicon, "rule": self.setup.clustering.rule._asdict()}

    def results(self, speaker: str, cells: Sequence[Cell], found: Arrays, confused: Arrays | None) -> None:
        """With `confused`, its phoneme recognisers' words are a cell too."""
        panel, own = self.panel, self.panel.utterances[speaker]
        rows, heard = [(cell, u) for u in own for cell in cells], self._heard(found)
        if confused:
            rows, heard = rows + [(_PHONEME_CELL, u) for u in own], heard + self._heard(confused)[: len(own)]
        if transferred := self._heard(found, "transferred"):
            rows, heard = (
                rows + [(Cell(DSD_AND_DATA, BEAR, speaker), u) for u in panel.others(speaker)],
                heard + transferred,
            )
        before = len(table := self.records.tables["results.csv"])
        self._score("results.csv", speaker, [(cell, panel.fold_of[u.id], u) for cell, u in rows], heard)
        added = (dict(zip(map(str.lower, RESULT_COLUMNS), row, strict=True)) for row in table[before:])
        self._pooled[speaker] = pool(added, "unit", "test_speaker", "map", "map_speaker")

    def systems(self, speaker: str, kept: Iterable[VisemeMap], found: Arrays, weights: np.ndarray) -> None:
        """Save the speaker's front end and systems. They take the weights that most folds chose."""
        folder, language, model = self.records.writer.folder, self.language, self.setup.model.name
        bigram = language.ngrams([u.words for u in self.panel.utterances[speaker]])
        chosen = Weights(*Counter(map(tuple, weights.tolist())).most_common(1)[0][0])
        for own in kept:
            hmm = HMM.from_state(
                language.topology, {key: torch.tensor(x) for key, x in unnest(own.name, found).items()}
            )
            entry = {"name": f"{model}-{own.name}", "speaker": speaker, "system": model, "map": own.name}
            System(hmm, own, language.lexicon, bigram, chosen, self.setup.beam).save(folder / model_of(entry))
            key = "word", speaker, own.name, speaker if own.name == BEAR else EVERYONE
            accuracy = self._pooled[speaker].get(key, Counts(0, 0, 0, 0)).accuracy  # cross-validation is its validation
            self.about["systems"].append(entry | chosen._asdict() | {"validation_accuracy": accuracy})
        self.panel.front_ends[speaker].save(folder / front_end_of(entry))

    def account(self, results: Iterable[Arrays]) -> None:
        """The jobs' own seconds, added up wherever and whenever they ran."""
        found = list(results)
        seconds, sizes = (np.sum([own[key] for own in found], 0).tolist() for key in ("seconds", "size"))
        self.records.writer.timings |= {"training": round(seconds[0], 3), "decoding": round(seconds[1], 3)}
        self.about["study"] |= {"models": sizes[0], "frames_trained": sizes[1]}
        self.about["device"] = " and ".join(sorted({own["device"].tobytes().decode() for own in found}))
