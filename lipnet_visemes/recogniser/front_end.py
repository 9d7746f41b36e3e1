"""From recordings to the frames that a model sees. It is fitted on training data, and then only applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from lipnet_visemes import devices, plugins
from lipnet_visemes.errors import InputError
from lipnet_visemes.features.dynamics import dynamics, nearest_frames
from lipnet_visemes.features.htk import as_kind
from lipnet_visemes.features.lda import affine, hypervectors
from lipnet_visemes.features.zscore import ZScore
from lipnet_visemes.formats.clips import Clip, Features
from lipnet_visemes.formats.htk_kinds import Kind
from lipnet_visemes.recogniser.conforming import Mouths
from lipnet_visemes.recogniser.encoders import AamEncoder, Encoder
from lipnet_visemes.recogniser.encoding import ENCODERS, encode, fit_encoder, speakers_encoders
from lipnet_visemes.recogniser.forms import Form, parse_form
from lipnet_visemes.recogniser.recordings import Recording, usual_rate
from lipnet_visemes.recogniser.settings import AAM_KINDS, FeatureSettings
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.files import nest, read_arrays, read_json, unnest, write_arrays, write_json
from lipnet_visemes.store.places import shareable_settings

_EVERYONE = ""


@dataclass(frozen=True)
class FrontEnd:
    encoder: Encoder
    form: Form  # of the recordings that it reads
    source_rate: float  # the usual frame rate of the training recordings
    zscores: dict[str, ZScore]  # each training speaker's, or only the one for everyone
    encoders: dict[str, Encoder] = field(default_factory=dict)  # speakers' own, in place of the shared one
    lda: np.ndarray | None = None  # of hypervectors
    fixed_rate: bool = False  # data at another rate is refused, and not resampled
    htk_kind: Kind | None = None  # of an imported model, which stored features are made as they are opened

    @property
    def settings(self) -> FeatureSettings:
        return self.encoder.settings

    @property
    def frame_rate(self) -> float:
        return self.settings.rate_for(self.source_rate)

    @property
    def needs_speaker(self) -> bool:
        return len(self.zscores) > 1 or bool(self.encoders)

    @classmethod
    def fit(
        cls,
        settings: FeatureSettings,
        recordings: Sequence[Recording],
        speakers: Sequence[str],
        cache: Cache,
        device: torch.device = devices.CPU,
        encoder: Encoder | None = None,
    ) -> tuple["FrontEnd", list[np.ndarray]]:
        """Fit all that needs no labels to recordings of one form. Returns the front end and their frames.

        Each recording's frames are (frames, dimensions) float32, or under `crop`, uint8 pictures.
        """
        encoder = encoder or fit_encoder(settings, recordings, cache, device)
        encoders = speakers_encoders(encoder, recordings, speakers, cache) if settings.aams == "speaker" else {}
        front_end = cls(encoder, recordings[0].form, usual_rate(recordings), {}, encoders)
        frames, zscores = front_end.finish(front_end.statics(recordings, speakers, cache), speakers)
        return replace(front_end, zscores=zscores), frames

    def statics(self, recordings: Sequence[Recording], speakers: Sequence[str], cache: Cache) -> list[Features]:
        if error := next(filter(None, map(self.objection, recordings)), None):
            raise error
        return encode([self.encoders.get(speaker, self.encoder) for speaker in speakers], recordings, cache)

    def __call__(self, recordings: Sequence[Recording], speakers: Sequence[str], cache: Cache) -> list[np.ndarray]:
        """Each recording's (frames, dimensions). A new speaker's z-scores come from that speaker's recordings."""
        return self.finish(self.statics(recordings, speakers, cache), speakers)[0]

    def conforming(self, trackers: Trackers) -> Callable[[Clip], Clip] | None:
        """What makes a clip the form that this reads, where it can be."""
        kind, window = self.htk_kind, self.settings.delta_window
        if kind is None:
            return Mouths.of_form(self.form, trackers)
        width = len(self.zscores[_EVERYONE].mean)
        return lambda clip: as_kind(clip, kind, width, window) if isinstance(clip, Features) else clip

    def objection(self, recording: Recording) -> InputError | None:
        if self.fixed_rate and abs(recording.frame_rate / self.source_rate - 1) > 0.01:
            return InputError(
                f"it has {recording.frame_rate:g} frames a second, but the import was for {self.source_rate:g}"
            )
        return recording.unlike(self.form)

    def windows(self, clip: Features) -> np.ndarray:
        """The hypervectors that the LDA reads."""
        return hypervectors(self._centred(clip.values), self.settings.lda_window)

    def _centred(self, x: np.ndarray) -> np.ndarray:
        if self.settings.zscore == "centred":
            return x - x.mean(0, np.float64).astype(np.float32)
        return ZScore.fit([x])(x) if self.settings.zscore == "utterance" else x

    def finish(self, clips: Sequence[Features], speakers: Sequence[str]) -> tuple[list[np.ndarray], dict[str, ZScore]]:
        """LDA, z-scores, resampling and deltas. Z-scores that the front end lacks are fitted, and returned."""
        if self.settings.gives_pictures:  # a network normalises pictures itself
            return [nearest_frames(clip.values, clip.frame_rate, self.frame_rate) for clip in clips], {}
        values = [self._centred(c.values) if self.lda is None else affine(self.windows(c), self.lda) for c in clips]
        owners = speakers if self.settings.zscore == "speaker" else [_EVERYONE] * len(values)
        groups: dict[str, list[np.ndarray]] = {}
        for owner, x in zip(owners, values, strict=True):
            groups.setdefault(owner, []).append(x)
        zscores = {owner: self.zscores.get(owner) or ZScore.fit(group) for owner, group in groups.items()}
        scored = [Features(zscores[o](x), clip.frame_rate) for o, x, clip in zip(owners, values, clips, strict=True)]
        return dynamics(scored, self.frame_rate, self.settings.deltas, self.settings.delta_window), zscores

    def encoded(self, statics: np.ndarray) -> np.ndarray | None:
        """The encoder's features that would give these static ones, if it is known what those are."""
        if not self.zscores or self.lda is not None or self.settings.zscore == "utterance":
            return None
        mean, scale = np.mean(list(self.zscores.values()), 0)
        return mean + np.divide(statics, scale, np.zeros_like(statics), where=scale > 0)

    def save(self, stem: Path) -> None:
        about = {
            "settings": shareable_settings(vars(self.settings) | {"encoder": None}),
            "encoder": self.settings.encoder and plugins.stored(self.settings.encoder),
            "form": str(self.form),
            "source_rate": self.source_rate,
            "fixed_rate": self.fixed_rate,
            "htk_kind": self.htk_kind and str(self.htk_kind),
        }
        write_json(stem.with_suffix(".json"), about | {"zscores": list(self.zscores), "encoders": list(self.encoders)})
        arrays = {
            f"zscore.{key}": np.array([getattr(zscore, key) for zscore in self.zscores.values()])
            for key in ZScore._fields
        }
        for name, encoder in [("encoder", self.encoder), *enumerate(self.encoders.values())]:
            arrays |= nest(str(name), encoder.arrays())
        write_arrays(stem.with_suffix(".safetensors"), arrays | ({} if self.lda is None else {"lda": self.lda}))

    @classmethod
    def load(cls, stem: Path, device: torch.device = devices.CPU, trust: plugins.Trust = ()) -> "FrontEnd":
        about, arrays = read_json(stem.with_suffix(".json")), read_arrays(stem.with_suffix(".safetensors"))
        factory = plugins.restored(about["encoder"], trust) if about.get("encoder") else None
        settings = FeatureSettings(**about["settings"] | {"encoder": factory})

        def encoder(name: object) -> Encoder:
            return ENCODERS[settings.kind].from_arrays(settings, unnest(str(name), arrays), device)

        zscores = dict(zip(about["zscores"], map(ZScore, arrays["zscore.mean"], arrays["zscore.scale"]), strict=True))
        encoders = {speaker: encoder(n) for n, speaker in enumerate(about["encoders"])}
        lda, htk_kind = arrays.get("lda"), Kind.named(about.get("htk_kind") or "")
        form, source_rate = parse_form(about["form"]), about["source_rate"]
        return cls(encoder("encoder"), form, source_rate, zscores, encoders, lda, about["fixed_rate"], htk_kind)


def saved_aam(stem: Path) -> AamEncoder | None:
    """The encoder of a saved front end, if it is an AAM."""
    settings = read_json(stem.with_suffix(".json"))["settings"]
    if settings["kind"] not in AAM_KINDS:
        return None
    arrays = unnest("encoder", read_arrays(stem.with_suffix(".safetensors")))
    return AamEncoder.from_arrays(FeatureSettings(**settings), arrays)
