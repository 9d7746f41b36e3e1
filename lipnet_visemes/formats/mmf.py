"""HTK's model files, for one stream of diagonal Gaussians."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.htk import unquote
from lipnet_visemes.formats.htk_kinds import Kind
from lipnet_visemes.formats.mmf_tokens import binary_tokens, text_tokens
from lipnet_visemes.formats.text import read_bytes, read_text

_MOST_COMPONENTS = 1024
_UNSUPPORTED = {
    **dict.fromkeys(["<FULLC>", "<LLTC>", "<XFORMC>", "<INVCOVAR>", "~i", "~c", "~x"], "full covariances"),
    **dict.fromkeys(["<INPUTXFORM>", "<PARENTXFORM>", "<PROJSIZE>", "~j", "~a"], "a transform of the features"),
    **dict.fromkeys(["<POISSOND>", "<GAMMAD>", "<RELD>", "<GEND>", "<DURATION>", "~d"], "duration models"),
    **dict.fromkeys(["<SWEIGHTS>", "~w"], "stream weights"),
    "<TMIX>": "tied mixtures",
}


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
    kind: Kind = field(default_factory=Kind)  # of the features that the models read


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens[::-1]
        self.macros: dict[tuple[str, str], Any] = {}
        self.result = ModelSet()

    def accept(self, token: str) -> bool:
        return bool(self.tokens and self.tokens[-1] == token and self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected {token} but found {self.tokens[-1]}")

    def name(self) -> str:
        return unquote(self.tokens.pop())

    def numbers(self, tag: str, rank: int = 1) -> np.ndarray:
        self.expect(tag)
        size = int(self.tokens.pop())
        return np.array([float(self.tokens.pop()) for _ in range(size**rank)]).reshape((size,) * rank)

    def vector(self, macro: str, tag: str) -> np.ndarray:
        return self.macros[macro, self.name()] if self.accept(macro) else self.numbers(tag)

    def gaussian(self) -> tuple[np.ndarray, np.ndarray]:
        if self.accept("~m"):
            return self.macros["~m", self.name()]
        mean, variance = self.vector("~u", "<MEAN>"), self.vector("~v", "<VARIANCE>")
        if self.accept("<GCONST>"):
            self.tokens.pop()
        return mean, variance

    def options(self) -> None:
        while self.tokens and self.tokens[-1] != "<STATE>" and not self.tokens[-1].startswith("~"):
            token = self.tokens.pop()
            if token == "<STREAMINFO>":
                if (streams := int(self.tokens.pop())) != 1:
                    raise ValueError(f"it has {streams} streams, and only one is supported")
                self.tokens.pop()
            elif token in ("<VECSIZE>", "<NUMSTATES>", "<HMMSETID>"):
                self.tokens.pop()
            elif kind := Kind.named(token[1:-1]):
                self.result.kind = kind
            elif token not in ("<NULLD>", "<DIAGC>"):
                raise ValueError(f"the option {token} is not known")

    def state(self) -> int:
        if self.accept("~s"):
            return self.macros["~s", self.name()]
        size = int(self.tokens.pop()) if self.accept("<NUMMIXES>") else 1
        if not 0 < size <= _MOST_COMPONENTS:
            raise ValueError(f"a state claims {size} Gaussians, and the limit is {_MOST_COMPONENTS}")
        components: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}
        while not components or (self.tokens and self.tokens[-1] == "<MIXTURE>"):
            n, weight = (int(self.tokens.pop()), float(self.tokens.pop())) if self.accept("<MIXTURE>") else (1, 1.0)
            components[n] = weight, *self.gaussian()
        dropped = 0.0, *components[n][1:]  # HTK leaves out a component whose weight fell to nothing
        columns = zip(*(components.get(n, dropped) for n in range(1, size + 1)), strict=True)
        self.result.mixtures.append(Mixture(*map(np.array, columns)))
        return len(self.result.mixtures) - 1

    def transitions(self) -> np.ndarray:
        return self.macros["~t", self.name()] if self.accept("~t") else self.numbers("<TRANSP>", 2)

    def model(self) -> Model:
        self.expect("<BEGINHMM>")
        self.options()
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
                self.options()
                continue
            name = self.name()
            if kind == "~h":
                self.result.models[name] = self.model()
            elif kind == "~v" and name == "varFloor1":
                self.result.variance_floor = self.numbers("<VARIANCE>")
            elif kind in ("~u", "~v"):
                self.macros[kind, name] = self.numbers("<MEAN>" if kind == "~u" else "<VARIANCE>")
            elif read := {"~s": self.state, "~t": self.transitions, "~m": self.gaussian}.get(kind):
                self.macros[kind, name] = read()
            else:
                raise ValueError(f"{kind} {name} is not one of the macros ~o, ~h, ~s, ~t, ~m, ~u and ~v")
        _check(self.result)
        return self.result


def _check(model_set: ModelSet) -> None:
    if not model_set.models:
        raise ValueError("it has no ~h macro")
    widths = {x.shape[-1] for mixture in model_set.mixtures for x in mixture[1:]} | (
        {len(model_set.variance_floor)} if model_set.variance_floor is not None else set()
    )
    if len(widths) != 1 or 0 in widths:
        raise ValueError("its means and variances are not all of one size")
    kind, (width,) = model_set.kind, widths
    if kind.base in ("WAVEFORM", "DISCRETE") or "V" in kind.qualifiers:
        raise ValueError(f"its features are {kind}, and waveforms and quantised vectors are not supported")
    without_deltas = kind.qualifiers & set("DAT") != set("DAT"[: kind.orders])
    if (
        without_deltas
        or not kind.coefficients(width)
        or ("N" in kind.qualifiers and not (kind.orders and kind.energies))
    ):
        raise ValueError(f"features of the kind {kind} cannot be {width} wide")
    for weights, means, variances in model_set.mixtures:
        if not (
            (weights >= 0).all()
            and 0 < weights.sum() < 2
            and (abs(means) < 1e15).all()
            and ((variances > 1e-30) & (variances < 1e30)).all()
        ):
            raise ValueError("a weight, a mean or a variance is out of range")
    for name, (states, matrix) in model_set.models.items():
        if (
            len(matrix) != len(states) + 2
            or not ((matrix >= 0) & (matrix <= 1.01)).all()
            or matrix[:, 0].any()
            or matrix[-1].any()
        ):
            raise ValueError(f"the transitions of {name!r} do not fit its states")
        if not np.linalg.matrix_power((matrix > 0) | np.eye(len(matrix), dtype=bool), len(matrix))[0, -1]:
            raise ValueError(f"no path leads through {name!r}")


def read_mmf(path: Path) -> ModelSet:
    content = read_bytes(path)
    text = (
        None
        if content.lstrip().startswith(b"~") and b"\0" in content[2:] and content[1:2] != b"\0"
        else read_text(path)
    )
    try:
        tokens = binary_tokens(content) if text is None else text_tokens(text)
        if unsupported := next((token for token in tokens if token in _UNSUPPORTED), None):
            raise ValueError(f"it has {_UNSUPPORTED[unsupported]} ({unsupported}), which cannot be imported")
        return _Parser(tokens).parse()
    except IndexError as error:
        raise InputError(f"{path}: the model file is cut short") from error
    except KeyError as error:
        raise InputError(f"{path}: the macro {' '.join(error.args[0])} is used but not defined") from error
    except ValueError as error:
        raise InputError(f"{path}: is not a model file of diagonal Gaussians: {error}") from error


def _numbers(tag: str, values: np.ndarray) -> list[str]:
    return [
        f"<{tag}> {values.shape[-1]}",
        *("".join(f" {x:.8e}" for x in row) for row in np.atleast_2d(values).tolist()),
    ]


def format_mmf(models: ModelSet) -> str:
    """Every state and every transition matrix is a macro, so what is tied stays tied."""
    size, matrices = models.mixtures[0].means.shape[1], dict[bytes, int]()
    lines = ["~o", f"<STREAMINFO> 1 {size}", f"<VECSIZE> {size}<NULLD><{models.kind}><DIAGC>"]
    if models.variance_floor is not None:
        lines += ['~v "varFloor1"', *_numbers("VARIANCE", models.variance_floor)]
    for _, transitions in models.models.values():
        if transitions.tobytes() not in matrices:
            lines += [
                f'~t "T_{matrices.setdefault(transitions.tobytes(), len(matrices))}"',
                *_numbers("TRANSP", transitions),
            ]
    for n, mixture in enumerate(models.mixtures):
        lines += [f'~s "S_{n}"', f"<NUMMIXES> {len(mixture.weights)}"]
        for k, (weight, mean, variance) in enumerate(zip(*mixture, strict=True), 1):
            lines += [f"<MIXTURE> {k} {weight:.8e}", *_numbers("MEAN", mean), *_numbers("VARIANCE", variance)]
    for name, (states, transitions) in models.models.items():
        quoted = re.sub(r'["\\]', r"\\\g<0>", name)
        lines += [f'~h "{quoted}"', "<BEGINHMM>", f"<NUMSTATES> {len(transitions)}"]
        lines += [line for i, n in enumerate(states, 2) for line in (f"<STATE> {i}", f'~s "S_{n}"')]
        lines += [f'~t "T_{matrices[transitions.tobytes()]}"', "<ENDHMM>"]
    return "\n".join([*lines, ""])
