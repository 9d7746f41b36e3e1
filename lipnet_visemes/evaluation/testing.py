"""Recognise a test set with one system, and score it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd
import torch

from lipnet_visemes import processes
from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.errors import InputError
from lipnet_visemes.evaluation.tables import speaker_scores
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recogniser import Frames, Recognised, ready, sentences_of
from lipnet_visemes.recogniser.system import Sentence, System
from lipnet_visemes.scoring.alignment import hits
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.run import RunWriter
from lipnet_visemes.visemes.scorer import Scorer


class Scores(NamedTuple):
    tables: dict[str, pd.DataFrame]  # by the name of their file
    confusions: dict[str, Confusion]  # by unit
    retries: int  # how often the beam had to be widened

    def write_confusions(self, system: str, writer: RunWriter) -> None:
        for unit, confusion in self.confusions.items():
            writer.write_table(f"confusions/{system}-{unit}.csv", confusion.rows())


def labels_of(
    model: str, front_end: FrontEnd, system: System, train_speakers: Sequence[str], seed: int
) -> dict[str, object]:
    """The columns of `results.csv` that name a system."""
    trained_on = train_speakers[0] if len(train_speakers) == 1 else "all"
    speakers = {"map_speaker": trained_on if system.map.is_learned else "all", "train_speaker": trained_on}
    return {
        "system": model,
        "features": front_end.settings.name,
        "map": system.map.name,
        "fold": 0,
        "seed": seed,
    } | speakers


def recognise(
    system: System,
    frames: Sequence[Frames],
    speakers: Sequence[str],
    frame_rate: float,
    decoder: str,
    device: Callable[[], torch.device] | None = None,
) -> list[Recognised]:
    """Every process makes this call, and decodes its share on its own `device`."""
    if device:
        system.model.to(device())
    frames = ready(system, frames, speakers)
    share = processes.share([0 if isinstance(x, InputError) else len(x) for x in frames])
    sentences = sentences_of(
        system, [frames[n] for n in share], frame_rate, decoder, confident=bool(system.calibration)
    )
    return list(processes.gather_numbered(dict(zip(share, sentences, strict=True))).values())


def score(
    utterances: Sequence[Utterance],
    recognised: Sequence[Recognised],
    scorer: Scorer,
    labels: Mapping[str, object],
    train_speakers: Collection[str],
    journal: Journal,
) -> Scores:
    """What was not recognised counts as deletions."""
    results = list(zip(utterances, recognised, strict=True))
    best = {u: Sentence([], 0, 0) if isinstance(n_best, InputError) else n_best[0] for u, n_best in results}
    journal.report("searched again", [(u, "no sentence ended within the beam") for u in best if best[u].retries])
    journal.report("counted as deletions", [(u, error) for u, error in results if isinstance(error, InputError)])
    references, speakers = [u.words for u in utterances], [u.speaker for u in utterances]
    hypotheses = [[word.text for word in sentence.words] for sentence in best.values()]
    alignments, system = scorer(references, hypotheses), {"system": labels["system"], "map": labels["map"]}
    texts = {
        "id": [u.id for u in utterances],
        "speaker": speakers,
        "reference": list(map(" ".join, references)),
        "text": list(map(" ".join, hypotheses)),
        "times": [" ".join(f"{w.start:.2f}-{w.end:.2f}" for w in sentence.words) for sentence in best.values()],
    }
    tables = {
        "results.csv": speaker_scores(speakers, train_speakers, alignments, labels),
        "hypotheses.csv": pd.DataFrame(system | texts),
    }
    words = [
        system | {"id": u.id, "word": word.text, "start": round(word.start, 3), "end": round(word.end, 3)}
        for u, sentence in best.items()
        for word in sentence.words
    ]
    if chances := [round(word.probability, 5) for sentence in best.values() for word in sentence.confidences]:
        tables["words.csv"] = pd.DataFrame(words).assign(
            confidence=chances, right=hits(references, hypotheses).astype(int)
        )
    confusions = {unit: Confusion.of(alignment) for unit, alignment in alignments.items()}
    return Scores(tables, confusions, sum(sentence.retries for sentence in best.values()))
