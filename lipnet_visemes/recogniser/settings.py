"""What the front end computes, and how it tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

from lipnet_visemes import plugins
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, check_choice, check_number, check_switch

AAM_KINDS = ("aam", "aam_pca", "shape", "appearance", "combined")
KINDS = ("auto", *AAM_KINDS, "pca", "dct", "motion", "crop", "stored", "mfcc", "custom")
ZSCORES = ("global", "speaker", "utterance", "centred")

_FEATURES = defaults("config", "features")

_TRACKING = defaults("config", "tracking")


@dataclass(frozen=True)
class FeatureSettings:
    """The `features` keys, which docs/features.md explains.

    A size is a count of components, or below one, a share of the variance.
    """

    kind: str = _FEATURES.kind
    with_landmarks: str = _FEATURES.with_landmarks
    shape: float = _FEATURES.shape
    appearance: float = _FEATURES.appearance
    surround: bool = _FEATURES.surround
    reach: float = _FEATURES.reach
    aams: str = _FEATURES.aams
    combined: float = _FEATURES.combined
    coefficients: float = _FEATURES.coefficients
    rows: int = _FEATURES.rows
    columns: int = _FEATURES.columns
    lda: float = _FEATURES.lda
    lda_window: int = _FEATURES.lda_window
    lda_map: str = _FEATURES.lda_map
    zscore: str = _FEATURES.zscore
    frame_rate: float = _FEATURES.frame_rate
    deltas: int = _FEATURES.deltas
    delta_window: int = _FEATURES.delta_window
    width: int | None = _FEATURES.width
    encoder: plugins.Factory | None = None  # what builds the module of `custom`

    def __post_init__(self) -> None:
        check_choice("features.kind", self.kind, KINDS)
        if self.encoder is not None:
            object.__setattr__(self, "encoder", plugins.as_factory("features.encoder", self.encoder))
        if self.kind != "auto" and (self.kind == "custom") != (self.encoder is not None):
            raise InputError(
                f"features={self.kind} takes no encoder; give features=custom"
                if self.encoder
                else "features=custom needs your encoder, as features.encoder._target_=mine.Encoder"
            )
        check_choice("features.zscore", self.zscore, ZSCORES)
        check_choice("features.with_landmarks", self.with_landmarks, (*AAM_KINDS, "pca", "dct", "motion"))
        check_choice("features.aams", self.aams, ("auto", "shared", "speaker"))
        check_number("features.reach", self.reach, 0.7, 3)
        check_number("features.lda_window", self.lda_window, 0, 20, whole=True)
        if self.lda and self.gives_pictures:
            raise InputError("features.lda needs features, and not pictures")
        check_switch("features.surround", self.surround)
        for name in "shape", "appearance", "combined", "coefficients", "lda":
            if (size := getattr(self, name)) == 0 and name == "lda":
                continue
            is_share = isinstance(size, float) and 0 < size < 1 and (name, self.kind) != ("coefficients", "dct")
            if not is_share:
                check_number(f"features.{name}, unless it is a share below 1,", size, 1, 2000, whole=True)
        check_number("features.rows", self.rows, 16, 256, whole=True)
        check_number("features.columns", self.columns, 16, 256, whole=True)
        if self.width is not None:
            check_number("features.width", self.width, 1, 1e6, whole=True)
        check_number("features.frame_rate", self.frame_rate, 1, 1000)
        check_number("features.deltas", self.deltas, 0, 4, whole=True)
        check_number("features.delta_window", self.delta_window, 1, 50, whole=True)

    @property
    def name(self) -> str:
        return "hilda" if self.lda else self.kind

    @property
    def listens(self) -> bool:
        """Whether the features are of the sound."""
        return self.kind == "mfcc"

    @property
    def gives_pictures(self) -> bool:
        return self.kind == "crop"

    def of_encoder(self) -> tuple[object, ...]:
        """The settings that static features depend on, for cache keys."""
        return self.kind, self.shape, self.appearance, self.surround, self.combined, self.coefficients

    def rate_for(self, source_rate: float) -> float:
        return source_rate if self.gives_pictures else float(max(self.frame_rate, source_rate))


@dataclass(frozen=True)
class TrackingSettings:
    frames: int = _TRACKING.frames
    refine: bool = _TRACKING.refine
    labels: str | None = _TRACKING.labels
    lips: Sequence[int] | None = _TRACKING.lips

    def __post_init__(self) -> None:
        check_number("tracking.frames", self.frames, 6, 1000, whole=True)
        check_switch("tracking.refine", self.refine)
        if self.lips is not None and not (isinstance(self.lips, list | tuple) and [*map(type, self.lips)] == [int] * 2):
            raise InputError(
                f"tracking.lips must be the first and the last lip point, as in [48,67], not {self.lips!r}"
            )


SOUND = FeatureSettings("mfcc", delta_window=4)
