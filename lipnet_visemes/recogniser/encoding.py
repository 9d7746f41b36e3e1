"""Fit encoders to recordings and run recordings through them, with the cache."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lipnet_visemes import devices, progress, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features, Mouth
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.cache import Cache, digest

_SAMPLE_CLIPS, _SAMPLE_FRAMES = 200, 6000
_READ_AS_THEY_ARE = "stored", "mfcc"


def _resolve(settings: FeatureSettings, recording: Recording) -> FeatureSettings:
    clip = None if recording.track else next(iter(recording.pieces()))
    natural = "stored" if isinstance(clip, Features) else "pca" if clip and clip.landmarks is None else "aam"
    if settings.kind != "auto" and (settings.kind in _READ_AS_THEY_ARE) != (natural == "stored"):
        raise InputError(f"features={settings.kind} does not suit this corpus, which holds {recording.form}")
    if settings.width and natural != "stored":
        raise InputError(f"features.width cuts stored features, and this corpus holds {recording.form}")
    natural = settings.with_landmarks if natural == "aam" else natural
    return replace(settings, kind=natural) if settings.kind == "auto" else settings


def _joined(parts: Sequence[Mouth]) -> Mouth:
    landmarks = [part.landmarks for part in parts if part.landmarks is not None]
    return Mouth(np.concatenate([part.frames for part in parts]), 0, np.concatenate(landmarks) if landmarks else None)


def sample(recordings: Sequence[Recording], frames: int = _SAMPLE_FRAMES) -> Mouth:
    """Frames with a face, spread evenly over the clips and through each."""
    chosen = [
        recordings[n] for n in np.unique(np.linspace(0, len(recordings) - 1, min(_SAMPLE_CLIPS, frames)).astype(int))
    ]

    def pick(recording: Recording) -> Mouth:
        seen = np.arange(recording.frames) if recording.track is None else np.flatnonzero(recording.track.found)
        wanted, parts = seen[np.unique(np.linspace(0, len(seen) - 1, frames // len(chosen)).astype(int))], []
        for mouth in recording.pieces():
            assert isinstance(mouth, Mouth)
            kept, wanted = wanted[wanted < len(mouth.frames)], wanted[wanted >= len(mouth.frames)] - len(mouth.frames)
            parts.append(Mouth(mouth.frames[kept], 0, None if mouth.landmarks is None else mouth.landmarks[kept]))
        return _joined(parts)

    return _joined(list(progress.track(threads.spread(pick, chosen), "Sampling mouths", len(chosen))))


def _key(recording: Recording) -> tuple[str, str]:
    return recording.digest, recording.treatment


def fit_encoder(
    settings: FeatureSettings, recordings: Sequence[Recording], cache: Cache, device: torch.device
) -> Encoder:
    settings = _resolve(settings, recordings[0])
    if settings.kind in (*_READ_AS_THEY_ARE, "dct", "crop"):
        return Encoder(settings, device=device)
    key = digest(settings.of_encoder(), list(map(_key, recordings)))
    arrays = cache.remember("encoders", key, lambda: Encoder.fit(settings, sample(recordings), device).arrays())
    return Encoder.from_arrays(settings, arrays, device)


def speakers_encoders(
    shared: Encoder, recordings: Sequence[Recording], speakers: Sequence[str], cache: Cache
) -> dict[str, Encoder]:
    """Each speaker's own AAM or PCA, turned to agree with the shared one, so that one model can read them all."""
    if len(set(speakers)) < 2 or not (shared.aam or shared.pca):
        return {}

    def fit(speaker: str) -> Encoder:
        own = [recording for recording, name in zip(recordings, speakers, strict=True) if name == speaker]
        with progress.hidden():
            return fit_encoder(shared.settings, own, cache, shared.device).turned_towards(shared, sample(own, 1000))

    return {speaker: fit(speaker) for speaker in dict.fromkeys(speakers)}


def encode(encoders: Sequence[Encoder], recordings: Sequence[Recording], cache: Cache) -> list[Features]:
    """Static features. Those of videos are cached, since it takes decoding to get them, but crops are too large."""
    distinct = {id(own): own for own in encoders}
    identities = {key: digest(own.settings.of_encoder(), own.arrays()) for key, own in distinct.items()}

    def compute(encoder: Encoder, recording: Recording) -> np.ndarray:
        values = np.concatenate(
            [own.values if isinstance(own, Features) else encoder(own) for own in recording.pieces()]
        )
        values = values if recording.track is None else recording.track.evenly(values)
        return values.round().astype(np.uint8) if encoder.settings.kind == "crop" else values

    def one(pair: tuple[Encoder, Recording]) -> Features:
        encoder, recording = pair
        if recording.track is None or encoder.settings.kind == "crop":
            return Features(compute(*pair), recording.frame_rate)
        entry = cache.remember(
            "features", digest(identities[id(encoder)], _key(recording)), lambda: {"values": compute(*pair)}
        )
        return Features(entry["values"], recording.frame_rate)

    pairs = list(zip(encoders, recordings, strict=True))
    if not pairs or encoders[0].settings.kind in _READ_AS_THEY_ARE:
        return list(map(one, pairs))
    with devices.full_float32(encoders[0].device):
        return list(progress.track(threads.spread_torch(one, pairs), "Encoding mouths", len(pairs)))
