"""Lan, Harvey and Theobald's recogniser, with and without Hi-LDA, and the same engine on the sound as a ceiling."""

from dataclasses import replace

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments.fixed_split import recognise
from lipnet_visemes.experiments.parts import Parts
from lipnet_visemes.experiments.preparation import Preparation
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.features.lda import affine
from lipnet_visemes.recogniser.settings import SOUND
from lipnet_visemes.store.files import Arrays, write_arrays
from lipnet_visemes.store.run import PROJECTED, RunWriter
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe

_CEILING = Recipe(passes=(10, 4))  # the toolkit's own recipe, since a ceiling should be high
_CONTRASTED, _FRAMES_EACH = ("f", "uh"), 120


def _two_visemes(prepared: Preparation) -> tuple[list[str], Arrays]:
    """Frames of two visemes in each kind of features: the paper's /f/ and /u/, or else the commonest."""
    assert prepared.labelled and prepared.front_end.lda is not None
    (statics, classes, sound), front_end = prepared.labelled, prepared.front_end
    frames = np.array([(n, t, own) for n, x in enumerate(statics.labels) if x is not None for t, own in enumerate(x)])
    counts = np.bincount(frames[:, 2], minlength=len(classes))
    ranked = sorted(np.flatnonzero(counts), key=lambda n: (n == 0, classes[n] not in _CONTRASTED, -counts[n]))[:2]
    rng = np.random.default_rng(0)
    chosen = np.concatenate([rng.permutation(frames[frames[:, 2] == n])[:_FRAMES_EACH] for n in ranked])
    plain = np.array([statics.clips[n].values[t] for n, t, _ in chosen])
    hilda = affine(np.array([front_end.windows(statics.clips[n])[t] for n, t, _ in chosen]), prepared.front_end.lda)
    zscores = [
        front_end.zscores.get(statics.speakers[n]) or next(iter(front_end.zscores.values())) for n in chosen[:, 0]
    ]
    arrays = {
        "second": chosen[:, 2] == ranked[1],
        "plain": plain,
        "hilda": np.array([z(x) for z, x in zip(zscores, hilda, strict=True)]),
    }
    return [classes[n] for n in ranked], arrays | (
        {"mfcc": np.array([sound[n][t] for n, t, _ in chosen])} if sound else {}
    )


def run(setup: Setup, writer: RunWriter) -> None:
    if not setup.features.lda or setup.features.kind == "mfcc":
        raise InputError("experiment=lan2012 needs features=hilda; for other features, use experiment=recognise")
    setup = replace(setup, needs_phonemes=True)  # so that all the parts have the same utterances
    parts = Parts(writer, "lan2012")
    prepared = parts.run("hilda", recognise, setup).prepared
    writer.about["contrasted"], frames = _two_visemes(prepared)
    write_arrays(writer.folder / PROJECTED, frames)
    del prepared
    parts.run("plain", recognise, replace(setup, features=replace(setup.features, lda=0)))
    if "mfcc" in frames:
        language, units = (
            replace(setup.language, classes=True),
            [None, *(own for own in setup.units if own and not own.spelling)],
        )
        parts.run(
            "audio",
            recognise,
            replace(setup, features=SOUND, units=units, model=_CEILING, training=BaumWelch, language=language),
        )
    else:
        writer.about["notes"].append("Most of the training set has no usable sound, so there is no audio recogniser.")
    parts.finish()
