"""From pictures of a mouth to a few numbers a frame."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError
from lipnet_visemes.features.dct import low_frequencies
from lipnet_visemes.features.lda import affine
from lipnet_visemes.features.pca import Pca, fit_pca
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.recogniser.settings import AAM_KINDS, FeatureSettings
from lipnet_visemes.store.files import Arrays, nest, unnest
from lipnet_visemes.vision.aam import Aam

_RING_POINTS = 12


def _grey(frames: np.ndarray, device: torch.device) -> torch.Tensor:
    return (pictures := torch.tensor(frames, device=device).float()) @ pictures.new_full(
        frames.shape[3:], 1 / frames.shape[3]
    )


def _mesh(mouth: Mouth, settings: FeatureSettings) -> np.ndarray:
    """The landmarks, and with `surround`, a ring of points fixed just inside the picture's edge.

    The picture is steadied on the face, so the ring brings in the skin and the jaw, and keeps the lips' size and
    place, which Procrustes alignment of the lips alone would remove.
    """
    if mouth.landmarks is None:
        raise InputError(f"features={settings.kind} needs a face or landmarks; bare mouths take features=pca or dct")
    if not settings.surround:
        return mouth.landmarks
    angles = np.linspace(0, 2 * np.pi, _RING_POINTS, endpoint=False)
    ring = (
        (1 + 0.98 * np.column_stack([np.cos(angles), np.sin(angles)])) * (np.array(mouth.frames.shape[2:0:-1]) - 1) / 2
    )
    return np.concatenate([mouth.landmarks, np.tile(ring, (len(mouth.frames), 1, 1))], axis=1, dtype=np.float32)


def _balanced(aam: Aam, frames: torch.Tensor, mesh: np.ndarray) -> np.ndarray:
    return np.hstack([aam.shape_parameters(mesh) * _shape_weight(aam), aam.appearance_parameters(frames, mesh)])


def _shape_weight(aam: Aam) -> float:
    """The factor that gives the shape parameters as much variance as the appearance parameters."""
    return float(np.sqrt(aam.appearance.variances.sum() / max(aam.shape.variances.sum(), 1e-20)))


@dataclass(frozen=True)
class Encoder:
    settings: FeatureSettings
    aam: Aam | None = None
    pca: Pca | None = None  # of the crop's pixels, or the second PCA of an AAM's parameters
    device: torch.device = devices.CPU  # of the warps and the projections
    turn: np.ndarray | None = None  # an affine map into another encoder's space

    @classmethod
    def fit(cls, settings: FeatureSettings, sample: Mouth, device: torch.device = devices.CPU) -> "Encoder":
        """Fit to a sample of frames from many clips."""
        with devices.full_float32(device):
            pca = None
            if settings.kind in ("pca", "aam_pca"):
                pca = fit_pca(_grey(sample.frames, device).flatten(1), settings.coefficients)
            if settings.kind not in AAM_KINDS:
                return cls(settings, None, pca, device)
            frames, mesh = torch.tensor(sample.frames, device=device), _mesh(sample, settings)
            aam = Aam.fit(frames, mesh, settings.shape, settings.appearance)
            if settings.kind == "combined":
                pca = fit_pca(_balanced(aam, frames, mesh), settings.combined)
        return cls(settings, aam, pca, device)

    def turned_towards(self, other: "Encoder", sample: Mouth) -> "Encoder":
        """Rotate and shift the features to be as close to the `other`'s as that can make them."""
        ours, theirs = self(sample).astype(float), other(sample).astype(float)
        left, _, right = np.linalg.svd((theirs - theirs.mean(0)).T @ (ours - ours.mean(0)), full_matrices=False)
        return replace(self, turn=np.column_stack([left @ right, theirs.mean(0) - left @ right @ ours.mean(0)]))

    @property
    def lips(self) -> slice:
        """Which of the AAM's points are not the ring around them."""
        return slice(-_RING_POINTS if self.settings.surround else None)

    def apart(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shape and the appearance parameters that some leading ones of a combined model stand for."""
        assert self.aam and self.pca
        shape, appearance = np.split(self.pca.restore(parameters), [len(self.aam.shape.modes)])
        return shape / _shape_weight(self.aam), appearance

    def error(self, sample: Mouth) -> float:
        """The AAM's root mean square error of reconstruction, in grey levels."""
        assert self.aam
        return float(np.sqrt(np.square(self.aam.error(sample.frames, _mesh(sample, self.settings))).mean()))

    def __call__(self, mouth: Mouth) -> np.ndarray:
        """(frames, dimensions), or for `crop`, (frames, rows, columns, channels)."""
        return self._plain(mouth) if self.turn is None else affine(self._plain(mouth), self.turn)

    def _plain(self, mouth: Mouth) -> np.ndarray:
        if self.settings.kind == "crop":
            planes = torch.tensor(mouth.frames).permute(0, 3, 1, 2).float()
            return (
                functional.interpolate(
                    planes, (self.settings.rows, self.settings.columns), mode="bilinear", antialias=True
                )
                .permute(0, 2, 3, 1)
                .contiguous()
                .numpy()
            )
        if self.aam is None:
            if self.pca is None:
                return low_frequencies(_grey(mouth.frames, devices.CPU).numpy(), int(self.settings.coefficients))
            return self.pca.project(_grey(mouth.frames, self.device).flatten(1))
        both = _balanced(self.aam, torch.tensor(mouth.frames, device=self.device), _mesh(mouth, self.settings))
        if self.pca is not None and self.settings.kind == "aam_pca":
            return np.hstack([both, self.pca.project(_grey(mouth.frames, self.device).flatten(1))])
        if self.pca is not None:
            return self.pca.project(both)
        shapes = len(self.aam.shape.modes)
        return {"aam": both, "shape": both[:, :shapes], "appearance": both[:, shapes:]}[self.settings.kind]

    def arrays(self) -> Arrays:
        models = nest("aam", self.aam.arrays() if self.aam else {}) | nest(
            "pca", self.pca._asdict() if self.pca else {}
        )
        return models | ({} if self.turn is None else {"turn": self.turn})

    @classmethod
    def from_arrays(cls, settings: FeatureSettings, arrays: Arrays, device: torch.device = devices.CPU) -> "Encoder":
        aam, pca = unnest("aam", arrays), unnest("pca", arrays)
        return cls(
            settings, Aam.from_arrays(aam) if aam else None, Pca(**pca) if pca else None, device, arrays.get("turn")
        )
