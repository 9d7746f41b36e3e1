"""HTK's text model files, for one stream of diagonal Gaussians."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.text import read_text

_TOKEN = re.compile(r'<[^>]*>|"[^"]*"|[^\s<]+')


class Mixture(NamedTuple):
    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, dimensions)
    variances: np.ndarray


class Model(NamedTuple):
    states: list[int]  # indices into `ModelSet.mixtures`; tied states share one
    transitions: np.ndarray  # (states + 2, states + 2), with the entry first and the exit last


@dataclass
class ModelSet:
    mixtures: list[Mixture] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)
    variance_floor: np.ndarray | None = None


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [t.upper() if t.startswith("<") else t for t in reversed(_TOKEN.findall(text))]
        self.macros: dict[tuple[str, str], Any] = {}
        self.result = ModelSet()

    def accept(self, token: str) -> bool:
        return bool(self.tokens and self.tokens[-1] == token and self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected {token} but found {self.tokens[-1]}")

    def name(self) -> str:
        return self.tokens.pop().strip('"')

    def numbers(self, tag: str, rank: int = 1) -> np.ndarray:
        self.expect(tag)
        size = int(self.tokens.pop())
        return np.array([float(self.tokens.pop()) for _ in range(size**rank)]).reshape((size,) * rank)

    def state(self) -> int:
        if self.accept("~s"):
            return self.macros["~s", self.name()]
        size = int(self.tokens.pop()) if self.accept("<NUMMIXES>") else 1
        components: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}
        while not components or (self.tokens and self.tokens[-1] == "<MIXTURE>"):
            n, weight = (int(self.tokens.pop()), float(self.tokens.pop())) if self.accept("<MIXTURE>") else (1, 1.0)
            components[n] = weight, self.numbers("<MEAN>"), self.numbers("<VARIANCE>")
            if self.accept("<GCONST>"):
                self.tokens.pop()
        dropped = 0.0, *components[n][1:]  # HTK leaves out a component whose weight fell to nothing
        columns = zip(*(components.get(n, dropped) for n in range(1, size + 1)), strict=True)
        self.result.mixtures.append(Mixture(*map(np.array, columns)))
        return len(self.result.mixtures) - 1

    def transitions(self) -> np.ndarray:
        return self.macros["~t", self.name()] if self.accept("~t") else self.numbers("<TRANSP>", 2)

    def model(self) -> Model:
        self.expect("<BEGINHMM>")
        while self.tokens[-1] != "<STATE>":
            self.tokens.pop()
        states = []
        while self.accept("<STATE>"):
            self.tokens.pop()
            states.append(self.state())
        model = Model(states, self.transitions())
        self.expect("<ENDHMM>")
        return model

    def parse(self) -> ModelSet:
        while self.tokens:
            kind = self.tokens.pop()
            if kind == "~o":
                while self.tokens and not self.tokens[-1].startswith("~"):
                    self.tokens.pop()
                continue
            name = self.name()
            if kind == "~h":
                self.result.models[name] = self.model()
            elif kind == "~v" and name == "varFloor1":
                self.result.variance_floor = self.numbers("<VARIANCE>")
            elif kind in ("~s", "~t"):
                self.macros[kind, name] = self.state() if kind == "~s" else self.transitions()
            else:
                raise ValueError(f"{kind} {name} is not one of the macros ~o, ~h, ~s, ~t and ~v varFloor1")
        return self.result


def read_mmf(path: Path) -> ModelSet:
    parser = _Parser(read_text(path))
    try:
        return parser.parse()
    except IndexError as error:
        raise InputError(f"{path}: the model file is cut short") from error
    except KeyError as error:
        raise InputError(f"{path}: the macro {' '.join(error.args[0])} is used but not defined") from error
    except ValueError as error:
        raise InputError(f"{path}: is not a text model file of diagonal Gaussians: {error}") from error
