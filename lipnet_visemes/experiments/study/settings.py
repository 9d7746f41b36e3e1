"""What the study covers, and where its jobs run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_list, check_choice, check_number, check_switch
from lipnet_visemes.store.study import PROTOCOLS, SSD
from lipnet_visemes.visemes.maps import BEAR, LEARNED

_DEFAULT = defaults("config", "study")


@dataclass
class Study:
    folds: int = _DEFAULT.folds
    map: str | None = _DEFAULT.map
    maps: str = _DEFAULT.maps
    protocols: Sequence[str] = _DEFAULT.protocols
    variants: bool = _DEFAULT.variants
    variant_rate: float = _DEFAULT.variant_rate
    size_curve: bool = _DEFAULT.size_curve
    slurm: Mapping[str, Any] | None = _DEFAULT.slurm

    def __post_init__(self) -> None:
        if self.map is not None:
            check_choice("study.map", self.map, (BEAR, LEARNED))
        check_choice("study.maps", self.maps, ("nested", "pooled"))
        check_number(f"study.folds, for {self.maps} maps,", self.folds, self.fewest_folds, 30, whole=True)
        self.protocols = tuple(as_list(self.protocols))
        for protocol in self.protocols:
            check_choice("each of study.protocols", protocol, PROTOCOLS)
        if SSD not in self.protocols:
            raise InputError(f"study.protocols must hold {SSD}, which the others are compared with")
        check_switch("study.variants", self.variants)
        check_switch("study.size_curve", self.size_curve)
        check_number("study.variant_rate", self.variant_rate, 0, 1)
        if not isinstance(self.slurm, Mapping | None):
            raise InputError("study.slurm takes Submitit's parameters, such as '+study.slurm={partition:gpu,time:60}'")

    @property
    def fewest_folds(self) -> int:
        return 3 if self.maps == "nested" else 2
