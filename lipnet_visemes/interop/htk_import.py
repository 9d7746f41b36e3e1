"""Make a run of an HTK model set, so that it decodes and aligns like any other."""

from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.features.zscore import ZScore
from lipnet_visemes.formats.clips import FRAME_RATES
from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.formats.htk_kinds import Kind
from lipnet_visemes.formats.mmf import read_mmf
from lipnet_visemes.formats.transcripts import to_words
from lipnet_visemes.hmm.htk import from_model_set
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.lexicon import phones_of
from lipnet_visemes.language.ngrams import load_ngrams, one_word
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.forms import FeatureForm
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.recogniser.trackers import FACE_MESH
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.run import RunWriter, front_end_of, model_of
from lipnet_visemes.visemes.maps import PHONEMES, VisemeMap


def import_htk(
    out: Path,
    mmf: Path,
    dictionary: Path,
    arpa: Path | None,
    weights: Weights,
    frame_rate: float,
    deltas: int,
    window: int = 2,
) -> None:
    """Without `arpa`, an utterance is one word. Features are made the kind that the models state.

    Models that state no deltas may have so many orders of `deltas` all the same, over a `window` on each side.
    """
    check_number("the frame rate", frame_rate, *FRAME_RATES)
    check_number("the grammar scale", weights.scale, 0, 1e4)
    check_number("the penalty", weights.penalty, -1e4, 1e4)
    check_number("--deltas", deltas, 0, 3, whole=True)
    settings = FeatureSettings("stored", zscore="global", frame_rate=1, deltas=0, delta_window=window)
    models, ngrams = read_mmf(mmf), load_ngrams(arpa) if arpa else None
    if deltas and models.kind.orders not in (0, deltas):
        raise InputError(f"{mmf}: reads {models.kind}, which has {models.kind.orders} orders of deltas; drop --deltas")
    hmm, kind = from_model_set(models), Kind(models.kind.base, models.kind.qualifiers | set("DAT"[:deltas]))
    lexicon = {
        word: kept
        for word, variants in sorted(read_dictionary(dictionary, set(ngrams.words) if ngrams else None).entries.items())
        if to_words(word)
        and (
            kept := list(
                dict.fromkeys(filter(None, (tuple(p for p in phones if p not in SILENCES) for phones in variants)))
            )
        )
    }
    if not lexicon:
        raise InputError(f"{dictionary}: has no words of {arpa}" if arpa else f"{dictionary}: has no words")
    if missing := sorted({SILENCES[0], *phones_of(lexicon)} - set(hmm.topology.phones)):
        raise InputError(
            f"{mmf}: has no model of {listing(missing)}, which {dictionary} uses; only monophones can be imported"
        )
    if tees := [phone for phone, matrix in hmm.topology.matrices.items() if matrix[0, -1] and phone != SILENCES[1]]:
        raise InputError(f"{mmf}: {listing(tees)} can be skipped whole, which only sp may")
    if not kind.coefficients(width := hmm.means.shape[3]):
        raise InputError(f"{mmf}: is {width} wide, which is not features with {deltas} orders of deltas")
    unchanged = {"": ZScore(np.zeros(width, np.float32), np.ones(width, np.float32))}
    entry: SystemFacts = {"name": "htk", "system": "monophone", "map": PHONEMES, "validation_accuracy": 0.0}
    with RunWriter(out, digest(mmf, dictionary, arpa, weights, frame_rate, deltas, window)) as writer:
        front_end = FrontEnd(
            Encoder(settings), FeatureForm(width), frame_rate, unchanged, fixed_rate=True, htk_kind=kind
        )
        front_end.save(writer.folder / front_end_of(entry))
        System(hmm, VisemeMap.identity(phones_of(lexicon)), lexicon, ngrams or one_word(lexicon), weights).save(
            writer.folder / model_of(entry)
        )
        writer.about |= {
            "corpus": None,
            "synthetic": False,
            "tracker": FACE_MESH,
            "train_speakers": ["htk"],
            "systems": [entry],
        }
        writer.write_summary()
        writer.publish()
