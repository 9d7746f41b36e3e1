"""The size of the HMMs and the schedule that grows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from lipnet_visemes.errors import InputError, as_list, check_choice, check_number, check_switch
from lipnet_visemes.features.lda import WIDEST

_SPLICES, _NARROW, _WIDEST_TRANSFORM = (3, 5), 8, 256


@dataclass
class Recipe:
    """Stage n makes `passes[n]` passes with up to `mixtures[n]` Gaussians a state. The last number of passes repeats.

    The first of several stages trains without `sp` and without the jumps inside `sil`.
    """

    name: str = "monophone"
    states: int = 3
    mixtures: Sequence[int] = (1, 2, 4, 8, 16, 32)
    passes: Sequence[int] = (6, 4)
    frames_per_gaussian: float = 20  # a state grows no further than its data allows; 0 lifts the limit
    variance_floor: float = 0.1  # as a share of the global variance
    min_examples: float = 3  # a phone seen less often keeps its values
    start: str = "auto"  # `flat`, or with silence from the utterances' `edges`, which is `auto` unless they are short
    choose_mixtures: bool = False  # validation picks among the stages

    def __post_init__(self) -> None:
        if isinstance(self.mixtures, int):  # one number: double up to it
            self.mixtures = [*(2**n for n in range(max(self.mixtures - 1, 0).bit_length())), self.mixtures]
        self.mixtures, self.passes = as_list(self.mixtures), as_list(self.passes)
        for key, values in ("mixtures", self.mixtures), ("passes", self.passes):
            for value in values or [values]:
                check_number(f"model.{key}", value, 1, 1024, whole=True)
        if any(a > b for a, b in pairwise(self.mixtures)):
            raise InputError(f"model.mixtures must not fall, as {list(self.mixtures)} does")
        check_choice("model.start", self.start, ("auto", "edges", "flat"))
        check_switch("model.choose_mixtures", self.choose_mixtures)
        check_number("model.states", self.states, 1, 20, whole=True)
        check_number("model.frames_per_gaussian", self.frames_per_gaussian, 0, 1e9)
        check_number("model.variance_floor", self.variance_floor, 1e-6, 1)
        check_number("model.min_examples", self.min_examples, 0, 1e9)

    def passes_of(self, stage: int) -> int:
        return self.passes[min(stage, len(self.passes) - 1)]

    @property
    def ends(self) -> list[int]:
        """The number of passes made by the end of each stage."""
        return list(accumulate(map(self.passes_of, range(len(self.mixtures)))))


@dataclass
class TriphoneRecipe(Recipe):
    """The stages are those of the last round. The rounds before it stop after two."""

    name: str = "triphone"
    mixtures: Sequence[int] = (1, 2, 4, 8)
    passes: Sequence[int] = (3,)
    monophone_mixtures: Sequence[int] = (1, 2, 4, 8, 16)
    monophone_passes: Sequence[int] = (10, 3)
    rounds: int = 2
    leaves: int = 500  # the most tied states; 0 leaves context out
    frames_per_leaf: float = 50
    lda: int = 40  # the most dimensions to keep; 0 keeps the features and their deltas
    splice: int | None = None  # steps of 40 ms on each side; by default 3, or 5 for narrow features
    mllt: bool = True
    adapt: bool = True
    adapt_prior: float = 200  # frames
    mmi: int = 4  # passes
    acoustic_scale: float = 0.05
    boost: float = 0.1
    mmi_smoothing: float = 20  # frames

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.choose_mixtures:
            raise InputError("model.choose_mixtures is for monophones")
        self.monophones = Recipe(
            "monophone",
            self.states,
            self.monophone_mixtures,
            self.monophone_passes,
            min_examples=self.min_examples,
            start=self.start,
        )
        whole = {"rounds": 1, "leaves": 0, "lda": 0, "mmi": 0}
        for key, low in whole.items():
            check_number(f"model.{key}", getattr(self, key), low, 100_000 if key == "leaves" else 200, whole=True)
        for key in "frames_per_leaf", "adapt_prior", "mmi_smoothing", "acoustic_scale":
            check_number(f"model.{key}", getattr(self, key), 1e-3, 1e9)
        check_number("model.splice", self.splice or 0, 0, 50, whole=True)
        check_number("model.boost", self.boost, 0, 10)
        check_switch("model.mllt", self.mllt)
        check_switch("model.adapt", self.adapt)

    def reach(self, statics: int) -> int:
        """The steps that the LDA's window takes on each side."""
        return _SPLICES[statics < _NARROW] if self.splice is None else self.splice

    def check_width(self, statics: int, width: int) -> None:
        if self.lda and (window := statics * (2 * self.reach(statics) + 1)) > WIDEST:
            raise InputError(f"the LDA's window is {window:,} wide, over the limit of {WIDEST:,}; lower model.splice")
        if not self.lda and (self.mllt or self.adapt) and width > _WIDEST_TRANSFORM:
            raise InputError(f"MLLT and fMLLR take up to {_WIDEST_TRANSFORM} features, not {width:,}; use model.lda")

    @property
    def rounds_of_stages(self) -> list[int]:
        return [min(2, len(self.mixtures))] * (self.rounds - 1) + [len(self.mixtures)]

    @property
    def total_passes(self) -> int:
        return sum(self.ends[stages - 1] for stages in self.rounds_of_stages) + self.mmi
