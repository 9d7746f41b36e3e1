"""A user's `nn.Module` as an encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from lipnet_visemes import devices, plugins
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.recogniser.encoders import Encoder, Sampler
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.files import Arrays
from lipnet_visemes.store.trees import flatten, unflatten

_PROBE_FRAMES = 25


def _pictures(recording: Recording) -> np.ndarray:
    return np.concatenate([mouth.frames for mouth in recording.pieces() if isinstance(mouth, Mouth)])


def _in_colour(frames: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(frames, device=device).expand(-1, -1, -1, 3).contiguous()


@dataclass(frozen=True)
class _Clips(Sequence[Tensor]):
    """Each is read when it is asked for, since a corpus of them would not fit in memory."""

    recordings: Sequence[Recording]
    device: torch.device

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[n] for n in range(len(self)))

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return _Clips(self.recordings[position], self.device)
        return _in_colour(_pictures(self.recordings[position]), self.device)


def _load_state(module: nn.Module, state: dict[str, Tensor]) -> None:
    """As `load_state_dict`, but `fit` may have added a tensor, or changed the shape of one."""
    present = module.state_dict()
    for key, tensor in state.items():
        if key not in present or (present[key].shape, present[key].dtype) != (tensor.shape, tensor.dtype):
            path, _, name = key.rpartition(".")
            owner = module.get_submodule(path)
            if hasattr(owner, name):
                delattr(owner, name)
            owner.register_buffer(name, tensor)
    module.load_state_dict(state)


@dataclass(frozen=True, kw_only=True)
class CustomEncoder(Encoder):
    module: nn.Module
    picture_size: tuple[int, ...]  # height and width

    is_thread_safe: ClassVar[bool] = False

    @staticmethod
    def _built(settings: FeatureSettings) -> nn.Module:
        assert settings.encoder
        return plugins.build_module("features.encoder", settings.encoder)

    @classmethod
    def fitted(
        cls,
        settings: FeatureSettings,
        recordings: Sequence[Recording],
        sample: Sampler,
        cache: Cache,
        device: torch.device,
    ) -> Self:
        module: Any = cls._built(settings).to(device).eval()
        if hasattr(module, "fit"):
            module.fit(_Clips(recordings, device))
        mouth = Mouth(_pictures(recordings[0]), recordings[0].frame_rate)
        encoder = cls(settings, device, module=module.eval(), picture_size=mouth.frames.shape[1:3])
        features = encoder(mouth)
        unsaved = InputError(
            f"{plugins.name_of(type(module))} gives other features once it is rebuilt from its state_dict, so the run "
            "could not be used again. Keep what it learns or draws at random in parameters, or with register_buffer"
        )
        try:
            rebuilt = cls.from_arrays(settings, encoder.arrays(), device)
            again = rebuilt(mouth)
        except (AttributeError, TypeError, RuntimeError, InputError) as error:
            raise unsaved from error
        if again.shape != features.shape or not np.allclose(again, features, 1e-3, 1e-3 * features.std()):
            raise unsaved
        return rebuilt

    def _probe(self) -> np.ndarray:
        """Its output for fixed noise, which stands for the code that it calls, since that may have been edited."""
        noise = np.random.default_rng(0).integers(0, 256, (_PROBE_FRAMES, *self.picture_size, 3), np.uint8)
        return self(Mouth(noise, 0))

    def arrays(self) -> Arrays:
        return flatten({"state": self.module.state_dict(), "picture_size": self.picture_size, "probe": self._probe()})

    @classmethod
    def from_arrays(cls, settings: FeatureSettings, arrays: Arrays, device: torch.device = devices.CPU) -> Self:
        assert settings.encoder
        saved, module = unflatten(arrays), cls._built(settings)
        encoder = cls(settings, device, module=module, picture_size=saved["picture_size"])

        def rebuild() -> np.ndarray:
            _load_state(module, saved["state"])
            module.to(device).eval()
            return encoder._probe()

        plugins.check_unchanged(settings.encoder, rebuild, saved["probe"])
        return encoder

    @torch.no_grad()
    def __call__(self, mouth: Mouth) -> np.ndarray:
        name, features = plugins.name_of(type(self.module)), self.module(_in_colour(mouth.frames, self.device))
        is_table = isinstance(features, Tensor | np.ndarray) and features.ndim == 2 and features.shape[1] > 0
        if not is_table or len(features) != len(mouth.frames):
            raise InputError(
                f"{name} returned {plugins.shape_of(features)} for {len(mouth.frames)} frames, where a tensor of shape "
                f"(frames, dimensions) = ({len(mouth.frames)}, any) was expected"
            )
        values = torch.as_tensor(features).detach().to("cpu", torch.float32, copy=True).numpy()
        if not np.isfinite(values).all():
            raise InputError(f"{name} returned values that are not finite")
        return values

    def encode(self, recording: Recording) -> np.ndarray:
        """The module sees the whole clip at once."""
        values = self(Mouth(_pictures(recording), recording.frame_rate))
        return values if recording.track is None else recording.track.evenly(values)

    def identity(self) -> str:
        assert self.settings.encoder
        code = plugins.stored(self.settings.encoder), plugins.code_of(self.settings.encoder.func)
        return digest(code, self.arrays())

    def is_worth_caching(self, recording: Recording) -> bool:
        return True
