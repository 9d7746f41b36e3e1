"""What the front end computes."""

from dataclasses import dataclass

from lipnet_visemes.errors import check_choice, check_number, check_switch

AAM_KINDS = ("aam", "aam_pca", "shape", "appearance", "combined")
KINDS = ("auto", *AAM_KINDS, "pca", "dct", "crop", "stored")
ZSCORES = ("global", "speaker", "utterance", "centred")


@dataclass(frozen=True)
class FeatureSettings:
    """A size is a count of components, or below one, a share of the variance."""

    kind: str = "auto"  # `aam` where there are landmarks, `pca` for bare mouths, and `stored` for features
    shape: float = 6
    appearance: float = 24
    surround: bool = True  # the AAM takes in the skin around the lips
    combined: float = 0.98  # the second PCA, of `combined`
    coefficients: float = 20  # of `pca` and `dct`
    rows: int = 50  # of `crop`
    columns: int = 100
    zscore: str = "centred"  # `centred` removes each utterance's mean, and then takes global z-scores
    frame_rate: float = 50  # slower data is upsampled to this
    deltas: int = 2
    delta_window: int = 3
    width: int | None = None  # stored features are cut to their first so many

    def __post_init__(self) -> None:
        check_choice("features.kind", self.kind, KINDS)
        check_choice("features.zscore", self.zscore, ZSCORES)
        check_switch("features.surround", self.surround)
        for name in "shape", "appearance", "combined", "coefficients":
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

    def of_encoder(self) -> tuple[object, ...]:
        """The settings that static features depend on, for cache keys."""
        return self.kind, self.shape, self.appearance, self.surround, self.combined, self.coefficients

    def rate_for(self, source_rate: float) -> float:
        return source_rate if self.kind == "crop" else float(max(self.frame_rate, source_rate))
