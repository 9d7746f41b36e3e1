"""The size of the HMMs and the schedule that grows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from lipnet_visemes.errors import InputError, as_list, check_number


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

    def __post_init__(self) -> None:
        if isinstance(self.mixtures, int):  # one number: double up to it
            self.mixtures = [*(2**n for n in range(max(self.mixtures - 1, 0).bit_length())), self.mixtures]
        self.mixtures, self.passes = as_list(self.mixtures), as_list(self.passes)
        for key, values in ("mixtures", self.mixtures), ("passes", self.passes):
            for value in values or [values]:
                check_number(f"model.{key}", value, 1, 1024, whole=True)
        if any(a > b for a, b in pairwise(self.mixtures)):
            raise InputError(f"model.mixtures must not fall, as {list(self.mixtures)} does")
        check_number("model.states", self.states, 1, 20, whole=True)
        check_number("model.frames_per_gaussian", self.frames_per_gaussian, 0, 1e9)
        check_number("model.variance_floor", self.variance_floor, 1e-6, 1)
        check_number("model.min_examples", self.min_examples, 0, 1e9)

    @property
    def ends(self) -> list[int]:
        """The number of passes made by the end of each stage."""
        return list(accumulate(self.passes[min(n, len(self.passes) - 1)] for n in range(len(self.mixtures))))
