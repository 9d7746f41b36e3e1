"""A trained system: frames in, words out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lipnet_visemes import devices
from lipnet_visemes.hmm.decoding import decode
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.paths import BestPath, Weights, timed_words
from lipnet_visemes.hmm.triphones import Triphones
from lipnet_visemes.hmm.word_posteriors import near, word_starts
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.ngrams import NGrams
from lipnet_visemes.neural.hybrid import HybridScorer
from lipnet_visemes.neural.network import CtcScorer
from lipnet_visemes.plugins import Trust
from lipnet_visemes.scoring.calibration import Calibration
from lipnet_visemes.store.files import read_arrays, read_json, write_arrays, write_json
from lipnet_visemes.visemes.maps import VisemeMap

Model = HMM | CtcScorer | HybridScorer
"""A trained model, as the decoders read it."""

_ALTERNATIVES, _LEAST_ALTERNATIVE, _LEAST_TOTAL = 5, 1e-3, 1e-9
_NGRAM_KEYS = "unigrams", "backoffs", "bigrams"  # as a run stores them, whatever their order


def restored_model(about: dict[str, Any], state: dict[str, torch.Tensor], trust: Trust = ()) -> Model:
    """The opposite of a model's `stored`."""
    if "network" in about:
        return CtcScorer.restored(about, state, trust)
    if "hybrid" in about:
        return HybridScorer.restored(about, state, trust)
    return (Triphones if "triphones" in about else HMM).restored(about, state)


class Word(NamedTuple):
    text: str
    start: float  # seconds
    end: float


class Confidence(NamedTuple):
    probability: float  # that the word is right
    alternatives: list[tuple[str, float]]  # the likeliest other words in its place


class Sentence(NamedTuple):
    words: list[Word]
    score: float
    retries: int  # how often the beam had to be widened
    confidences: Sequence[Confidence] = ()  # of the words, if they were asked for


@dataclass(frozen=True)
class System:
    model: Model  # of one model, on the device that is to decode
    map: VisemeMap
    lexicon: Lexicon
    ngrams: NGrams
    weights: Weights
    beam: float | None = None
    calibration: Calibration | None = None

    @cached_property
    def compiler(self) -> Compiler:
        return self.model.compiler(self.lexicon)

    @cached_property
    def graph(self) -> Graph:
        return self.compiler.grammar(self.ngrams)

    def ready(self, features: Sequence[np.ndarray], speakers: Sequence[str]) -> list[np.ndarray]:
        """A front end's frames as the model reads them: for triphones, projected and adapted to each speaker."""
        return self.model.ready(features, speakers, lambda: self.graph)

    def confidences(
        self, features: Sequence[np.ndarray], sentences: Sequence[Sentence], frame_rate: float
    ) -> Iterator[list[Confidence]]:
        """For each utterance's sentence. They do not depend on the decoder that found it."""
        calibration, names = self.calibration or Calibration(), self.compiler.words
        number = {word: n for n, word in enumerate(names)}
        posteriors = word_starts(self.model, features, self.graph, self.weights, [calibration.temperature])

        def confidence(word: Word, chances: np.ndarray) -> Confidence:
            right = float(calibration(chances[number[word.text]]))
            chances[number[word.text]] = 0
            chances *= (1 - right) / max(chances.sum(), _LEAST_TOTAL)
            likeliest = np.argsort(-chances, kind="stable")[:_ALTERNATIVES]
            return Confidence(
                right, [(names[n], float(chances[n])) for n in likeliest if chances[n] >= _LEAST_ALTERNATIVE]
            )

        for sentence, starts in zip(sentences, posteriors, strict=True):
            yield list(
                map(confidence, sentence.words, near(starts, [round(w.start * frame_rate) for w in sentence.words])[0])
            )

    def _paths(self, features: Sequence[np.ndarray], decoder: str, count: int) -> Iterator[list[BestPath]]:
        if decoder == "k2":
            from lipnet_visemes.hmm.k2_decoder import lattices

            return (
                lattice.n_best(count) for lattice in lattices(self.model, features, self.graph, self.weights, self.beam)
            )
        paths = decode(self.model, features, self.graph, [self.weights], self.beam)
        return ([path] if len(path.arcs) else [] for ((path,),) in paths)

    def recognise(
        self, features: Sequence[np.ndarray], frame_rate: float, decoder: str = "viterbi", count: int = 1
    ) -> list[list[Sentence]]:
        """Each utterance's best sentence, or with k2 up to `count` of them. It has none if it is too short for any."""
        n_best = list(self._paths(features, decoder, count))
        timed = iter(
            timed_words([path for paths in n_best for path in paths], self.compiler.words, self.model.topology)
        )

        def sentence(path: BestPath) -> Sentence:
            words = [Word(name, start / frame_rate, end / frame_rate) for name, start, end in next(timed)]
            return Sentence(words, path.score, path.retries)

        return [list(map(sentence, paths)) for paths in n_best]

    def save(self, stem: Path) -> None:
        model, state = self.model.stored()
        about = {
            "map": asdict(self.map),
            "weights": self.weights._asdict(),
            "beam": self.beam,
            "calibration": self.calibration and self.calibration._asdict(),
            "lexicon": {word: [" ".join(phones) for phones in variants] for word, variants in self.lexicon.items()},
            "bigram": dict(zip(_NGRAM_KEYS, vars(self.ngrams).values(), strict=True)),
        }
        write_json(stem.with_suffix(".json"), about | model)
        write_arrays(stem.with_suffix(".safetensors"), {key: x.cpu().numpy() for key, x in state.items()})

    @classmethod
    def load(cls, stem: Path, device: torch.device = devices.CPU, trust: Trust = ()) -> "System":
        about, arrays = read_json(stem.with_suffix(".json")), read_arrays(stem.with_suffix(".safetensors"))
        model = restored_model(about, {name: torch.tensor(x) for name, x in arrays.items()}, trust)
        lexicon = {word: [tuple(text.split()) for text in variants] for word, variants in about["lexicon"].items()}
        language = lexicon, NGrams(*(about["bigram"][key] for key in _NGRAM_KEYS)), Weights(**about["weights"])
        calibration = Calibration(**about["calibration"]) if about["calibration"] else None
        return cls(model.to(device), VisemeMap(**about["map"]), *language, about["beam"], calibration)
