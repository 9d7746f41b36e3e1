"""What the front end computes, and how it tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

from lipnet_visemes.errors import InputError, check_choice, check_number, check_switch

AAM_KINDS = ("aam", "aam_pca", "shape", "appearance", "combined")
KINDS = ("auto", *AAM_KINDS, "pca", "dct", "crop", "stored", "mfcc")
ZSCORES = ("global", "speaker", "utterance", "centred")


@dataclass(frozen=True)
class FeatureSettings:
    """A size is a count of components, or below one, a share of the variance."""

    kind: str = "auto"  # `aam` where there are landmarks, `pca` for bare mouths, and `stored` for features
    with_landmarks: str = "aam"  # what `auto` is for a face or for a mouth with landmarks
    shape: float = 6
    appearance: float = 24
    surround: bool = True  # the AAM takes in the skin around the lips
    reach: float = 1.0  # the width of the mouth's picture, in distances between the outer corners of the eyes
    aams: str = "auto"  # `shared`, or one for each `speaker`; `auto` is the second only in the study
    combined: float = 0.98  # the second PCA, of `combined`
    coefficients: float = 20  # of `pca` and `dct`
    rows: int = 50  # of `crop`
    columns: int = 100
    lda: float = 0  # the size of Hi-LDA; 0 is none
    lda_window: int = 2  # frames on each side
    lda_map: str = "fisher"  # whose visemes are the classes
    zscore: str = "centred"  # `centred` removes each utterance's mean, and then takes global z-scores
    frame_rate: float = 50  # slower data is upsampled to this
    deltas: int = 2
    delta_window: int = 3
    width: int | None = None  # stored features are cut to their first so many

    def __post_init__(self) -> None:
        check_choice("features.kind", self.kind, KINDS)
        check_choice("features.zscore", self.zscore, ZSCORES)
        check_choice("features.with_landmarks", self.with_landmarks, (*AAM_KINDS, "pca", "dct"))
        check_choice("features.aams", self.aams, ("auto", "shared", "speaker"))
        check_number("features.reach", self.reach, 0.7, 3)
        check_number("features.lda_window", self.lda_window, 0, 20, whole=True)
        if self.lda and self.kind == "crop":
            raise InputError("features.lda needs features, and not pictures")
        check_switch("features.surround", self.surround)
        for name in "shape", "appearance", "combined", "coefficients", *["lda"] * (self.lda != 0):
            size = getattr(self, name)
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

    def of_encoder(self) -> tuple[object, ...]:
        """The settings that static features depend on, for cache keys."""
        return self.kind, self.shape, self.appearance, self.surround, self.combined, self.coefficients

    def rate_for(self, source_rate: float) -> float:
        return source_rate if self.kind == "crop" else float(max(self.frame_rate, source_rate))


@dataclass(frozen=True)
class TrackingSettings:
    frames: int = 60  # that each speaker's tracker learns from, when the face mesh labels them
    refine: bool = False  # fit the AAM after the linear predictors
    labels: str | None = None  # the user's own: a CSV, or a folder of pictures with `.pts` files
    lips: Sequence[int] | None = None  # the first and the last lip point of the user's labels or landmarks

    def __post_init__(self) -> None:
        check_number("tracking.frames", self.frames, 6, 1000, whole=True)
        check_switch("tracking.refine", self.refine)
        if self.lips is not None and not (isinstance(self.lips, list | tuple) and [*map(type, self.lips)] == [int] * 2):
            raise InputError(
                f"tracking.lips must be the first and the last lip point, as in [48,67], not {self.lips!r}"
            )


SOUND = FeatureSettings("mfcc", delta_window=4)
