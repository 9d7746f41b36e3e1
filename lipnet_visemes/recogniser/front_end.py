"""From recordings to the frames that the HMM sees. It is fitted on training data, and then only applied."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from lipnet_visemes import devices, progress, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.features.dynamics import dynamics, nearest_frames
from lipnet_visemes.features.zscore import ZScore
from lipnet_visemes.formats.clips import Features, Mouth
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.recordings import Recording, usual_rate
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.files import nest, read_arrays, read_json, unnest, write_arrays, write_json

_SAMPLE_CLIPS, _SAMPLE_FRAMES = 200, 6000
_EVERYONE = ""


def _resolve(settings: FeatureSettings, recording: Recording) -> FeatureSettings:
    clip = recording.load()
    natural = "stored" if isinstance(clip, Features) else "pca" if clip.landmarks is None else "aam"
    if settings.kind != "auto" and (settings.kind == "stored") != (natural == "stored"):
        raise InputError(f"features={settings.kind} does not suit this corpus, which holds {recording.form}")
    if settings.width and natural != "stored":
        raise InputError(f"features.width cuts stored features, and this corpus holds {recording.form}")
    return replace(settings, kind=natural) if settings.kind == "auto" else settings


def _sample(recordings: Sequence[Recording]) -> Mouth:
    """Frames with a face, spread evenly over the clips and through each."""
    chosen = [recordings[n] for n in np.unique(np.linspace(0, len(recordings) - 1, _SAMPLE_CLIPS).astype(int))]

    def pick(recording: Recording) -> Mouth:
        mouth = recording.load()
        assert isinstance(mouth, Mouth)
        seen = np.arange(len(mouth.frames)) if recording.track is None else np.flatnonzero(recording.track.found)
        kept = seen[np.unique(np.linspace(0, len(seen) - 1, _SAMPLE_FRAMES // len(chosen)).astype(int))]
        return Mouth(mouth.frames[kept], mouth.frame_rate, None if mouth.landmarks is None else mouth.landmarks[kept])

    parts = list(progress.track(threads.spread(pick, chosen), "Sampling mouths", len(chosen)))
    landmarks = [part.landmarks for part in parts if part.landmarks is not None]
    frames = np.concatenate([part.frames for part in parts])
    return Mouth(frames, parts[0].frame_rate, np.concatenate(landmarks) if landmarks else None)


def _encode(encoder: Encoder, recordings: Sequence[Recording], cache: Cache) -> list[Features]:
    """Static features. Those of videos are cached, since it takes decoding to get them, but crops are too large."""
    identity, is_crop = digest(encoder.settings.of_encoder(), encoder.arrays()), encoder.settings.kind == "crop"

    def compute(recording: Recording) -> np.ndarray:
        clip = recording.load()
        values = clip.values if isinstance(clip, Features) else encoder(clip)
        values = values if recording.track is None else recording.track.evenly(values)
        return values.round().astype(np.uint8) if is_crop else values

    def encode(recording: Recording) -> Features:
        if recording.track is None or is_crop:
            return Features(compute(recording), recording.frame_rate)
        entry = cache.remember("features", digest(identity, recording.digest), lambda: {"values": compute(recording)})
        return Features(entry["values"], recording.frame_rate)

    if encoder.settings.kind == "stored":
        return [encode(recording) for recording in recordings]
    with devices.full_float32(encoder.device):
        return list(progress.track(threads.spread_torch(encode, recordings), "Encoding mouths", len(recordings)))


@dataclass(frozen=True)
class FrontEnd:
    encoder: Encoder
    form: str  # of the recordings that it reads
    source_rate: float  # the usual frame rate of the training recordings
    zscores: dict[str, ZScore]  # each training speaker's, or only the one for everyone

    @property
    def settings(self) -> FeatureSettings:
        return self.encoder.settings

    @property
    def frame_rate(self) -> float:
        return self.settings.rate_for(self.source_rate)

    @classmethod
    def fit(
        cls,
        settings: FeatureSettings,
        recordings: Sequence[Recording],
        speakers: Sequence[str],
        cache: Cache,
        device: torch.device = devices.CPU,
    ) -> tuple["FrontEnd", list[np.ndarray]]:
        """Fit to recordings of one form. Returns the front end and those recordings' frames."""
        settings = _resolve(settings, recordings[0])
        encoder = Encoder(settings, device=device)
        if settings.kind not in ("stored", "dct", "crop"):
            key = digest(settings.of_encoder(), [recording.digest for recording in recordings])
            arrays = cache.remember(
                "encoders", key, lambda: Encoder.fit(settings, _sample(recordings), device).arrays()
            )
            encoder = Encoder.from_arrays(settings, arrays, device)
        front_end = cls(encoder, recordings[0].form, usual_rate(recordings), {})
        frames, zscores = front_end._finish(_encode(encoder, recordings, cache), speakers)
        return replace(front_end, zscores=zscores), frames

    def __call__(self, recordings: Sequence[Recording], speakers: Sequence[str], cache: Cache) -> list[np.ndarray]:
        """Each recording's (frames, dimensions). A new speaker's z-scores come from that speaker's recordings."""
        if error := next(filter(None, map(self.objection, recordings)), None):
            raise error
        return self._finish(_encode(self.encoder, recordings, cache), speakers)[0]

    def objection(self, recording: Recording) -> InputError | None:
        return recording.unlike(self.form)

    def _finish(self, clips: list[Features], speakers: Sequence[str]) -> tuple[list[np.ndarray], dict[str, ZScore]]:
        """Z-scores, resampling and deltas. Z-scores that the front end lacks are fitted, and returned."""
        if self.settings.kind == "crop":  # a network normalises pictures itself
            return [nearest_frames(clip.values, clip.frame_rate, self.frame_rate) for clip in clips], {}
        values, mode = [clip.values for clip in clips], self.settings.zscore
        if mode == "centred":
            values = [x - x.mean(0, np.float64).astype(np.float32) for x in values]
        elif mode == "utterance":
            values = [ZScore.fit([x])(x) for x in values]
        owners = speakers if mode == "speaker" else [_EVERYONE] * len(values)
        groups: dict[str, list[np.ndarray]] = {}
        for owner, x in zip(owners, values, strict=True):
            groups.setdefault(owner, []).append(x)
        zscores = {owner: self.zscores.get(owner) or ZScore.fit(group) for owner, group in groups.items()}
        scored = [Features(zscores[o](x), clip.frame_rate) for o, x, clip in zip(owners, values, clips, strict=True)]
        return dynamics(scored, self.frame_rate, self.settings.deltas, self.settings.delta_window), zscores

    def save(self, stem: Path) -> None:
        about = {"settings": asdict(self.settings), "form": self.form, "source_rate": self.source_rate}
        write_json(stem.with_suffix(".json"), about | {"zscores": list(self.zscores)})
        zscores = {
            f"zscore.{part}": np.array([getattr(own, part) for own in self.zscores.values()]) for part in ZScore._fields
        }
        write_arrays(stem.with_suffix(".safetensors"), nest("encoder", self.encoder.arrays()) | zscores)

    @classmethod
    def load(cls, stem: Path, device: torch.device = devices.CPU) -> "FrontEnd":
        about, arrays = read_json(stem.with_suffix(".json")), read_arrays(stem.with_suffix(".safetensors"))
        encoder = Encoder.from_arrays(FeatureSettings(**about["settings"]), unnest("encoder", arrays), device)
        zscores = dict(zip(about["zscores"], map(ZScore, arrays["zscore.mean"], arrays["zscore.scale"]), strict=True))
        return cls(encoder, about["form"], about["source_rate"], zscores)
