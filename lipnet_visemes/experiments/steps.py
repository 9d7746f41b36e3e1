"""The steps that the experiments are made of: train some maps, and test the systems."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from lightning.pytorch import Callback

from lipnet_visemes import devices, processes
from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.preparation import Preparation
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.study.settings import Study
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.formats.files import write_mouth
from lipnet_visemes.hmm.decoders import choose_decoder
from lipnet_visemes.language.lexicon import UNSPOKEN
from lipnet_visemes.language.phones import unclassed
from lipnet_visemes.recogniser.encoding import sample
from lipnet_visemes.recogniser.recogniser import Found, Frames, ready, sentences_of
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.scoring.alignment import hits
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.run import AUDIO, RunWriter, file_name, front_end_of, model_of
from lipnet_visemes.training.callbacks import Evaluated
from lipnet_visemes.training.fit import device_of, trained
from lipnet_visemes.visemes.maps import BEAR, VisemeMap
from lipnet_visemes.visemes.scorer import Scorer

_EXAMPLES = 3


def _recognise(
    system: System,
    frames: Sequence[Frames],
    speakers: Sequence[str],
    rate: float,
    decoder: str,
    options: Mapping[str, Any],
) -> list[Found]:
    system.model.to(device_of(options))
    frames = ready(system, frames, speakers)
    own = processes.share([0 if isinstance(x, InputError) else len(x) for x in frames])
    found = sentences_of(system, [frames[n] for n in own], rate, decoder, confident=bool(system.calibration))
    results = dict(pair for part in processes.gather(list(zip(own, found, strict=True))) for pair in part)
    return [results[n] for n in range(len(frames))]


class Steps:
    def __init__(self, setup: Setup, writer: RunWriter) -> None:
        self.setup, self.writer, self.records = setup, writer, Records(writer)
        if setup.study != Study():
            self.records.note("study.* has no effect outside experiment=bear2018.")
        self.model = AUDIO if setup.features.kind == "mfcc" else setup.model.name
        self.decoder = choose_decoder(setup.decoder)
        self.prepared = Preparation(setup, self.records)
        self.data = self.prepared.data
        self.phonemes = VisemeMap.identity(self.data.language.phones)
        self.units = [self._fitted(own) if own else self.phonemes for own in setup.units]
        self._trained: list[Evaluated] = []
        self._scorer = Scorer(self.prepared.intake.pronounced, self.prepared.intake.score_map)
        self._fitted(self.prepared.intake.score_map)

    def _fitted(self, own: VisemeMap) -> VisemeMap:
        self.records.left_out(own, [phone for phone in self.data.language.phones if phone != UNSPOKEN])
        return own.over(self.data.language.phones)

    def train(self, maps: Sequence[VisemeMap], *callbacks: Callback) -> None:
        """Train a recogniser for each map, all together, and evaluate each on the held-out folds."""
        setup, data = self.setup, self.data
        with self.writer.stage("training"):
            every = [*callbacks, setup.evaluation, *setup.callbacks]
            module = processes.everywhere(
                trained, partial(setup.training, data, maps, setup.model), every, setup.trainer, setup.seed
            )
        for n, own in enumerate(maps):
            self._trained.append(setup.evaluation.results[own.name])
            final = module.slot(n, data.final)
            self.records.tables["training.csv"] += [
                (self.model, own.name, number, stage or "", round(float(values[final]), 6))
                for number, (stage, values) in enumerate(module.curve, 1)
            ]
            for note in module.notes(n):
                self.records.note(note)

    def learned_map(self) -> VisemeMap:
        """The map that the clustering callback found."""
        found = self.setup.clustering.result
        assert found is not None
        unknown = unclassed(self.data.language.phones, self.setup.clustering.rule.vowels)
        if unknown and not self.setup.clustering.rule.mix:
            self.records.note(f"Clustered as one class, since language.vowels does not sort them: {listing(unknown)}.")
        self.writer.write_table("confusions/held-out-phonemes.csv", found.confusion.rows())
        settings = self.setup.clustering.rule._asdict()
        counts = found.confusion.counts().summary()
        self.writer.about["clustering"] = settings | found.tuned.weights._asdict() | counts | {"linked": found.linked}
        return found.map

    def test(self) -> None:
        """Recognise the test set with every system trained, and write the run."""
        setup, front_end = self.setup, self.prepared.front_end
        frames = self.prepared.test_frames()
        with self.writer.stage("testing"):
            systems = [self._test(evaluated, frames) for evaluated in self._trained]
        front_end.save(self.writer.folder / front_end_of(systems[0]))
        self.prepared.intake.describe(self.data.language, self.decoder)
        self.writer.about |= {
            "features": front_end.settings.name,
            "dimensions": self.data.examples[0].features[0].size,
            "frame_rate": front_end.frame_rate,
            "device": devices.name(self.prepared.intake.device),
            "processes": processes.count(),
            "systems": systems,
            "order": self._trained[0].system.ngrams.order,
        }
        if front_end.encoder.aam and (unseen := self.prepared.intake.screen.recordings(self.prepared.test)):
            alike = [own for own in unseen if not front_end.objection(own)][:: len(unseen) // 20 + 1]
            self.writer.about["aam_error"] = round(front_end.encoder.error(sample(alike, 400)), 2) if alike else None
        self.records.write()
        for utterance in self.prepared.test[: _EXAMPLES * setup.corpus.synthetic]:  # to try `transcribe` on
            if isinstance(clip := utterance.load(), Mouth):
                write_mouth(self.writer.folder / "examples" / f"{file_name(utterance.id)}.npz", clip)

    def _labels(self, own: VisemeMap, fold: int) -> dict[str, object]:
        speakers = self.writer.about["train_speakers"]
        who = speakers[0] if len(speakers) == 1 else "all"
        labels = {"system": self.model, "features": self.prepared.front_end.settings.name, "map": own.name}
        people = {"map_speaker": who if own.name == BEAR else "all", "train_speaker": who}
        return {**labels, **people, "fold": fold, "seed": self.setup.seed}

    def _record_validation(self, evaluated: Evaluated) -> None:
        own, hypotheses = (
            evaluated.system.map,
            iter(evaluated.tuned.hypotheses.named(evaluated.tuned.alignment.symbols)),
        )
        for number, fold in enumerate(self.data.folds):
            examples = [self.data.examples[n] for n in fold.held_out]
            alignments = self._scorer([e.words for e in examples], [next(hypotheses) for _ in examples])
            seen = {self.data.examples[n].speaker for n in fold.train}
            self.records.scores(
                "validation.csv", self._labels(own, number), self.data.speakers(fold.held_out), alignments, seen
            )
        self.records.tables["weights.csv"] += [
            (self.model, own.name, *weights, round(accuracy, 4))
            for weights, accuracy in sorted(evaluated.tuned.accuracies.items())
        ]

    def _record_confidences(self, units: str, results: Sequence[tuple[Utterance, Found]], right: np.ndarray) -> None:
        sentences = [(u, found[0]) for u, found in results if isinstance(found, list)]
        words = [(u.id, *pair) for u, own in sentences for pair in zip(own.words, own.confidences, strict=True)]
        rows = self.records.tables.setdefault("words.csv", ["system,map,id,word,start,end,confidence,right".split(",")])
        for (name, word, sure), is_right in zip(words, right.tolist(), strict=True):
            times = round(word.start, 3), round(word.end, 3)
            rows.append((self.model, units, name, word.text, *times, round(sure.probability, 5), int(is_right)))

    def _test(self, evaluated: Evaluated, frames: Sequence[Frames]) -> dict[str, object]:
        system, test, model = evaluated.system, self.prepared.test, self.model
        name = file_name(f"{model}-{system.map.name}")
        system.model.cpu()  # so that each process can move it to its own device
        speakers = [u.speaker for u in test]
        how = speakers, self.prepared.front_end.frame_rate, self.decoder, self.setup.trainer
        results = list(zip(test, processes.everywhere(_recognise, system, frames, *how), strict=True))
        retries = {u: found[0].retries for u, found in results if isinstance(found, list) and found[0].retries}
        self.records.problems("searched again", [(u.id, u.side, "no sentence ended within the beam") for u in retries])
        failed = [(u.id, u.side, result) for u, result in results if isinstance(result, InputError)]
        self.records.problems("counted as deletions", failed)
        hypotheses = []
        for u, result in results:
            words = [] if isinstance(result, InputError) else result[0].words
            hypotheses.append([word.text for word in words])
            times = " ".join(f"{word.start:.2f}-{word.end:.2f}" for word in words)
            row = model, system.map.name, u.id, u.speaker, " ".join(u.words), " ".join(hypotheses[-1]), times
            self.records.tables["hypotheses.csv"].append(row)
        alignments, seen = self._scorer([u.words for u in test], hypotheses), set(self.writer.about["train_speakers"])
        self.records.scores("results.csv", self._labels(system.map, 0), speakers, alignments, seen)
        self._record_validation(evaluated)
        if system.calibration:
            self._record_confidences(system.map.name, results, hits([u.words for u in test], hypotheses))
        for unit, alignment in alignments.items():
            self.writer.write_table(f"confusions/{name}-{unit}.csv", Confusion.of(alignment).rows())
        if system.map.groups_phonemes:
            self.writer.write_table(f"maps/{file_name(system.map.name)}.csv", system.map.rows())
        system.save(self.writer.folder / model_of({"name": name}))
        return {
            "name": name,
            "system": model,
            "map": system.map.name,
            "units": len(system.map.visemes),
            **system.model.sizes(),
            **({"mixtures": evaluated.mixtures} if evaluated.mixtures else {}),
            "retries": sum(retries.values()),
            **system.weights._asdict(),
            "validation_accuracy": evaluated.tuned.accuracy,
            "homophenes": system.map.homophenes(system.lexicon),
        }
