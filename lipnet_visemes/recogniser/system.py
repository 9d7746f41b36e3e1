"""A trained system: frames in, words out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes.hmm.decoding import Weights, decode
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.language.bigram import Bigram
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.store.files import read_arrays, read_json, write_arrays, write_json
from lipnet_visemes.visemes.maps import VisemeMap


class Word(NamedTuple):
    text: str
    start: float  # seconds
    end: float


@dataclass(frozen=True)
class System:
    hmm: HMM  # of one model
    map: VisemeMap
    lexicon: Lexicon
    bigram: Bigram
    weights: Weights

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler(self.hmm.topology, self.lexicon)

    @cached_property
    def graph(self) -> Graph:
        return self._compiler.grammar(self.bigram)

    def recognise(self, features: Sequence[np.ndarray], frame_rate: float) -> Iterator[list[Word] | None]:
        """Each utterance's words, or None if it is too short for any sentence."""
        for ((path,),) in decode(self.hmm, features, self.graph, [self.weights]):
            words = path.timed_words(self._compiler.words, self.hmm.topology)
            yield [Word(name, a / frame_rate, b / frame_rate) for name, a, b in words] if len(path.arcs) else None

    def save(self, stem: Path) -> None:
        about = {
            "map": asdict(self.map),
            "weights": self.weights._asdict(),
            "lexicon": {word: [" ".join(phones) for phones in variants] for word, variants in self.lexicon.items()},
            "bigram": asdict(self.bigram),
            "topology": {phone: matrix.tolist() for phone, matrix in self.hmm.topology.matrices.items()},
        }
        write_json(stem.with_suffix(".json"), about)
        write_arrays(stem.with_suffix(".safetensors"), {name: x.numpy() for name, x in self.hmm.state_dict().items()})

    @classmethod
    def load(cls, stem: Path) -> "System":
        about, arrays = read_json(stem.with_suffix(".json")), read_arrays(stem.with_suffix(".safetensors"))
        hmm = HMM.from_state(Topology(about["topology"]), {name: torch.tensor(x) for name, x in arrays.items()})
        lexicon = {word: [tuple(text.split()) for text in variants] for word, variants in about["lexicon"].items()}
        return cls(hmm, VisemeMap(**about["map"]), lexicon, Bigram(**about["bigram"]), Weights(**about["weights"]))
