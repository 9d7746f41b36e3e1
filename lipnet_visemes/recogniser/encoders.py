"""From pictures of a mouth to a few numbers a frame. There is one class for each kind of encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch.nn import functional

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError
from lipnet_visemes.features.dct import low_frequencies
from lipnet_visemes.features.lda import affine
from lipnet_visemes.features.pca import Pca, fit_pca
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.files import Arrays, nest, unnest
from lipnet_visemes.vision.aam import Aam

_RING_POINTS = 12

Sampler = Callable[[Sequence[Recording]], Mouth]


def _grey(frames: np.ndarray, device: torch.device) -> torch.Tensor:
    pictures, channels = torch.tensor(frames, device=device).float(), frames.shape[3]
    return pictures @ pictures.new_full((channels,), 1 / channels)


@dataclass(frozen=True)
class Encoder:
    """Learns nothing. As it stands it is the encoder of stored features and of MFCCs, which are read as they are."""

    settings: FeatureSettings
    device: torch.device = devices.CPU  # of the warps and the projections
    aam: Aam | None = None  # where there is one, the report draws it

    is_thread_safe: ClassVar[bool] = True

    @classmethod
    def fitted(
        cls,
        settings: FeatureSettings,
        recordings: Sequence[Recording],
        sample: Sampler,
        cache: Cache,
        device: torch.device,
    ) -> Self:
        return cls(settings, device)

    @classmethod
    def from_arrays(cls, settings: FeatureSettings, arrays: Arrays, device: torch.device = devices.CPU) -> Self:
        return cls(settings, device)

    def arrays(self) -> Arrays:
        """What it has learned."""
        return {}

    def __call__(self, mouth: Mouth) -> np.ndarray:
        """(frames, dimensions)."""
        raise NotImplementedError

    def encode(self, recording: Recording) -> np.ndarray:
        """A whole recording's static features, evenly spaced in time."""
        values = np.concatenate([self(x) if isinstance(x, Mouth) else x.values for x in recording.pieces()])
        return values if recording.track is None else recording.track.evenly(values)

    def identity(self) -> str:
        """A digest of all that its output depends on."""
        return digest(self.settings.of_encoder(), self.arrays())

    def is_worth_caching(self, recording: Recording) -> bool:
        """Video is, since it would have to be decoded again."""
        return recording.track is not None


class Dct(Encoder):
    def __call__(self, mouth: Mouth) -> np.ndarray:
        return low_frequencies(_grey(mouth.frames, devices.CPU).numpy(), int(self.settings.coefficients))


class Motion(Encoder):
    """Needs each frame's neighbours, so it reads a recording as a whole."""

    def encode(self, recording: Recording) -> np.ndarray:
        from lipnet_visemes.vision import motion  # stored features need no video libraries

        pictures = [motion.textures(mouth.frames) for mouth in recording.pieces() if isinstance(mouth, Mouth)]
        moved = motion.velocities(np.concatenate(pictures))
        if track := recording.track:
            moved[1:] *= track.found[:-1, None]  # there was nothing to move from
            moved = track.evenly(moved)
        return motion.with_positions(moved, recording.frame_rate)

    def is_worth_caching(self, recording: Recording) -> bool:
        return True


class Crop(Encoder):
    """Gives the pictures themselves, as (frames, rows, columns, channels), for a network."""

    def __call__(self, mouth: Mouth) -> np.ndarray:
        planes, size = (
            torch.tensor(mouth.frames).permute(0, 3, 1, 2).float(),
            (self.settings.rows, self.settings.columns),
        )
        resized = functional.interpolate(planes, size, mode="bilinear", antialias=True)
        return resized.permute(0, 2, 3, 1).contiguous().numpy()

    def encode(self, recording: Recording) -> np.ndarray:
        return super().encode(recording).round().astype(np.uint8)

    def is_worth_caching(self, recording: Recording) -> bool:
        return False  # they are too large


@dataclass(frozen=True)
class LinearEncoder(Encoder):
    """A PCA of the grey pixels, and the base of the other encoders that are fitted to a sample of frames."""

    pca: Pca | None = None
    rotation: np.ndarray | None = None  # an affine map into another encoder's space

    @classmethod
    def fitted(
        cls,
        settings: FeatureSettings,
        recordings: Sequence[Recording],
        sample: Sampler,
        cache: Cache,
        device: torch.device,
    ) -> Self:
        def fit() -> Arrays:
            with devices.full_float32(device):
                return cls.fit(settings, sample(recordings), device).arrays()

        key = digest(settings.of_encoder(), [recording.key for recording in recordings])
        return cls.from_arrays(settings, cache.remember("encoders", key, fit), device)

    @classmethod
    def fit(cls, settings: FeatureSettings, sample: Mouth, device: torch.device = devices.CPU) -> Self:
        """Fit to a sample of frames from many clips."""
        return cls(settings, device, pca=fit_pca(_grey(sample.frames, device).flatten(1), settings.coefficients))

    def project(self, mouth: Mouth) -> np.ndarray:
        assert self.pca
        return self.pca.project(_grey(mouth.frames, self.device).flatten(1))

    def __call__(self, mouth: Mouth) -> np.ndarray:
        return self.project(mouth) if self.rotation is None else affine(self.project(mouth), self.rotation)

    def rotated_towards(self, other: Encoder, sample: Mouth) -> Self:
        """Rotate and shift the features to be as close to the `other`'s as that can make them."""
        source, target = self(sample).astype(float), other(sample).astype(float)
        left, _, right = np.linalg.svd((target - target.mean(0)).T @ (source - source.mean(0)), full_matrices=False)
        return replace(self, rotation=np.column_stack([left @ right, target.mean(0) - left @ right @ source.mean(0)]))

    def arrays(self) -> Arrays:
        arrays = nest("aam", self.aam.arrays() if self.aam else {}) | nest(
            "pca", self.pca._asdict() if self.pca else {}
        )
        return arrays if self.rotation is None else arrays | {"turn": self.rotation}

    @classmethod
    def from_arrays(cls, settings: FeatureSettings, arrays: Arrays, device: torch.device = devices.CPU) -> Self:
        aam, pca = unnest("aam", arrays), unnest("pca", arrays)
        return cls(
            settings, device, Aam.from_arrays(aam) if aam else None, Pca(**pca) if pca else None, arrays.get("turn")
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
    angles, size = np.linspace(0, 2 * np.pi, _RING_POINTS, endpoint=False), np.array(mouth.frames.shape[2:0:-1])
    ring = (1 + 0.98 * np.column_stack([np.cos(angles), np.sin(angles)])) * (size - 1) / 2
    return np.concatenate([mouth.landmarks, np.tile(ring, (len(mouth.frames), 1, 1))], axis=1, dtype=np.float32)


class AamEncoder(LinearEncoder):
    """An AAM's shape and appearance parameters: both or one, beside a PCA of the pixels, or through a second PCA."""

    aam: Aam

    @classmethod
    def fit(cls, settings: FeatureSettings, sample: Mouth, device: torch.device = devices.CPU) -> Self:
        frames = torch.tensor(sample.frames, device=device)
        encoder = cls(settings, device, Aam.fit(frames, _mesh(sample, settings), settings.shape, settings.appearance))
        if settings.kind == "combined":
            return replace(encoder, pca=fit_pca(encoder._parameters(sample), settings.combined))
        if settings.kind == "aam_pca":
            return replace(encoder, pca=LinearEncoder.fit(settings, sample, device).pca)
        return encoder

    @property
    def _shape_weight(self) -> float:
        """The factor that gives the shape parameters as much variance as the appearance parameters."""
        return float(np.sqrt(self.aam.appearance.variances.sum() / max(self.aam.shape.variances.sum(), 1e-20)))

    def _parameters(self, mouth: Mouth) -> np.ndarray:
        frames, mesh = torch.tensor(mouth.frames, device=self.device), _mesh(mouth, self.settings)
        shape = self.aam.shape_parameters(mesh) * self._shape_weight
        return np.hstack([shape, self.aam.appearance_parameters(frames, mesh)])

    def project(self, mouth: Mouth) -> np.ndarray:
        both, shapes = self._parameters(mouth), len(self.aam.shape.modes)
        if self.settings.kind == "aam_pca":
            return np.hstack([both, super().project(mouth)])
        if self.pca:
            return self.pca.project(both)
        return {"aam": both, "shape": both[:, :shapes], "appearance": both[:, shapes:]}[self.settings.kind]

    @property
    def lips(self) -> slice:
        """Which of the AAM's points are not the ring around them."""
        return slice(-_RING_POINTS if self.settings.surround else None)

    def parameters_of(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shape and the appearance parameters that one frame's leading features stand for."""
        shapes, appearances = len(self.aam.shape.modes), len(self.aam.appearance.modes)
        if self.settings.kind == "combined":
            assert self.pca
            features = self.pca.restore(features)
        elif self.settings.kind == "appearance":
            features = np.pad(features, (shapes, 0))
        return features[:shapes] / self._shape_weight, features[shapes : shapes + appearances]

    def error(self, sample: Mouth) -> float:
        """The root mean square error of reconstruction, in grey levels."""
        return float(np.sqrt(np.square(self.aam.error(sample.frames, _mesh(sample, self.settings))).mean()))
