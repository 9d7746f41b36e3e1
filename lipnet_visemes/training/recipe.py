"""The size of the HMMs and the schedule that grows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_list, check_choice, check_number, check_switch

_DEFAULT = defaults("model/monophone")


@dataclass(kw_only=True)
class Recipe:
    """Stage n makes `passes[n]` passes with up to `mixtures[n]` Gaussians a state. The last number of passes repeats.

    The first of several stages trains without `sp` and without the jumps inside `sil`.
    """

    name: str = _DEFAULT.name
    states: int = _DEFAULT.states
    mixtures: Sequence[int] = _DEFAULT.mixtures
    passes: Sequence[int] = _DEFAULT.passes
    frames_per_gaussian: float = _DEFAULT.frames_per_gaussian
    variance_floor: float = _DEFAULT.variance_floor
    min_examples: float = _DEFAULT.min_examples
    start: str = _DEFAULT.start
    choose_mixtures: bool = _DEFAULT.choose_mixtures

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
