"""Lan, Harvey and Theobald's recogniser, with and without Hi-LDA, and the same engine on the sound as a ceiling."""

from dataclasses import replace

import numpy as np

from lipnet_visemes.data.journal import Journal
from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments import recognise
from lipnet_visemes.experiments.fixed_split import Prepared
from lipnet_visemes.experiments.parts import join_parts, run_part
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.features.lda import affine
from lipnet_visemes.models.monophone import Monophone
from lipnet_visemes.recogniser.settings import SOUND
from lipnet_visemes.report.lan2012 import write_lan2012
from lipnet_visemes.store.files import Arrays, write_arrays
from lipnet_visemes.store.run import PROJECTED, RunWriter
from lipnet_visemes.training.modules import BaumWelch

_CEILING = Monophone(passes=(10, 4))  # the toolkit's own recipe, since a ceiling should be high
_CONTRASTED, _FRAMES_EACH = ("f", "uh"), 120


def _two_visemes(prepared: Prepared) -> tuple[list[str], Arrays]:
    """Frames of two visemes in each kind of features: the paper's /f/ and /u/, or else the commonest."""
    assert prepared.hilda and prepared.front_end.lda is not None
    (statics, (classes, _, mfccs)), front_end = prepared.hilda, prepared.front_end
    frames = np.array(
        [(n, t, label) for n, x in enumerate(statics.labels) if x is not None for t, label in enumerate(x)]
    )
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
    if mfccs:
        arrays["mfcc"] = np.array([mfccs[prepared.sides.train[n].id][t] for n, t, _ in chosen])
    return [classes[n] for n in ranked], arrays


def run(setup: Setup, writer: RunWriter, journal: Journal) -> None:
    if not setup.features.lda or setup.features.listens:
        raise InputError("experiment=lan2012 needs features=hilda; for other features, use experiment=recognise")
    setup = replace(setup, needs_phonemes=True)  # so that all the parts have the same utterances
    writer.about["experiment"] = "lan2012"
    writer.about["contrasted"], frames = _two_visemes(run_part("hilda", recognise.run, setup, writer))
    write_arrays(writer.folder / PROJECTED, frames)
    run_part("plain", recognise.run, replace(setup, features=replace(setup.features, lda=0)), writer)
    if "mfcc" in frames:
        audio = replace(
            setup,
            features=SOUND,
            units=[None, *(units for units in setup.maps if not units.spelling)],
            estimator=replace(setup.estimator, model=_CEILING, training=BaumWelch),
            language=replace(setup.language, classes=True),
        )
        run_part("audio", recognise.run, audio, writer)
    else:
        journal.note("Most of the training set has no usable sound, so there is no audio recogniser.")
    join_parts(writer, journal)
    writer.finish(journal.notes, journal.problems, write_lan2012)
