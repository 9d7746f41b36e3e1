"""Fit encoders to recordings and run recordings through them, with the cache."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lipnet_visemes import devices, progress, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features, Mouth
from lipnet_visemes.recogniser.custom_encoder import CustomEncoder
from lipnet_visemes.recogniser.encoders import AamEncoder, Crop, Dct, Encoder, LinearEncoder, Motion
from lipnet_visemes.recogniser.forms import FeatureForm, MouthForm
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.recogniser.settings import AAM_KINDS, FeatureSettings
from lipnet_visemes.store.cache import Cache, digest

_SAMPLE_CLIPS, _SAMPLE_FRAMES = 200, 6000
ENCODERS: dict[str, type[Encoder]] = {
    **dict.fromkeys(AAM_KINDS, AamEncoder),
    **dict.fromkeys(["stored", "mfcc"], Encoder),
    **{"pca": LinearEncoder, "dct": Dct, "motion": Motion, "crop": Crop, "custom": CustomEncoder},
}


def _resolve(settings: FeatureSettings, recording: Recording) -> FeatureSettings:
    """The settings with a kind in place of `auto`, if they suit the recording."""
    form = recording.form
    is_stored = isinstance(form, FeatureForm)
    if settings.kind == "auto":
        if settings.encoder:
            kind = "custom"
        elif is_stored:
            kind = "stored"
        else:
            kind = "pca" if isinstance(form, MouthForm) and form.landmarks is None else settings.with_landmarks
        settings = replace(settings, kind=kind)
    if (ENCODERS[settings.kind] is Encoder) != is_stored:
        raise InputError(f"features={settings.kind} does not suit this corpus, which holds {recording.form}")
    if settings.width and not is_stored:
        raise InputError(f"features.width cuts stored features, and this corpus holds {recording.form}")
    return settings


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


def fit_encoder(
    settings: FeatureSettings, recordings: Sequence[Recording], cache: Cache, device: torch.device
) -> Encoder:
    settings = _resolve(settings, recordings[0])
    return ENCODERS[settings.kind].fitted(settings, recordings, sample, cache, device)


def speakers_encoders(
    shared: Encoder, recordings: Sequence[Recording], speakers: Sequence[str], cache: Cache
) -> dict[str, Encoder]:
    """Each speaker's own AAM or PCA, rotated to agree with the shared one, so that one model can read them all."""
    if len(set(speakers)) < 2 or not isinstance(shared, LinearEncoder):
        return {}

    def fit(speaker: str) -> Encoder:
        chosen = [recording for recording, name in zip(recordings, speakers, strict=True) if name == speaker]
        with progress.hidden():
            encoder = shared.fitted(shared.settings, chosen, sample, cache, shared.device)
            return encoder.rotated_towards(shared, sample(chosen, 1000))

    return {speaker: fit(speaker) for speaker in dict.fromkeys(speakers)}


def encode(encoders: Sequence[Encoder], recordings: Sequence[Recording], cache: Cache) -> list[Features]:
    """Each recording's static features under its encoder."""
    distinct = {id(encoder): encoder for encoder in encoders}
    identities = {key: encoder.identity() for key, encoder in distinct.items()}

    def statics(pair: tuple[Encoder, Recording]) -> Features:
        encoder, recording = pair
        if not encoder.is_worth_caching(recording):
            return Features(encoder.encode(recording), recording.frame_rate)
        key = digest(identities[id(encoder)], recording.key)
        entry = cache.remember("features", key, lambda: {"values": encoder.encode(recording)})
        return Features(entry["values"], recording.frame_rate)

    pairs = list(zip(encoders, recordings, strict=True))
    if not pairs or type(encoders[0]) is Encoder:
        return list(map(statics, pairs))
    with devices.full_float32(encoders[0].device):
        encoded = threads.spread_torch(statics, pairs) if encoders[0].is_thread_safe else map(statics, pairs)
        return list(progress.track(encoded, "Encoding mouths", len(pairs)))
