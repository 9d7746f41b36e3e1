"""Make a run of an HTK model set, so that it decodes and aligns like any other."""

from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.features.zscore import ZScore
from lipnet_visemes.formats.clips import FRAME_RATES
from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.formats.transcripts import to_words
from lipnet_visemes.hmm.htk import load_mmf
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.lexicon import phones_of
from lipnet_visemes.language.ngrams import load_ngrams, one_word
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.recogniser.trackers import FACE_MESH
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.run import RunWriter, front_end_of, model_of
from lipnet_visemes.visemes.maps import PHONEMES, VisemeMap


def import_htk(
    out: Path, mmf: Path, dictionary: Path, arpa: Path | None, weights: Weights, frame_rate: float, deltas: int
) -> None:
    """Without `arpa`, an utterance is one word. Features are read as they are, but for orders of `deltas`."""
    check_number("the frame rate", frame_rate, *FRAME_RATES)
    check_number("the grammar scale", weights.scale, 0, 1e4)
    check_number("the penalty", weights.penalty, -1e4, 1e4)
    settings = FeatureSettings("stored", zscore="global", frame_rate=1, deltas=deltas, delta_window=2)
    hmm, ngrams = load_mmf(mmf), load_ngrams(arpa) if arpa else None
    lexicon = {
        word: kept
        for word, variants in sorted(read_dictionary(dictionary, set(ngrams.words) if ngrams else None).entries.items())
        if to_words(word)
        and (
            kept := list(dict.fromkeys(filter(None, (tuple(p for p in own if p not in SILENCES) for own in variants))))
        )
    }
    if not lexicon:
        raise InputError(f"{dictionary}: has no words" + f" of {arpa}" * bool(arpa))
    if missing := sorted({SILENCES[0], *phones_of(lexicon)} - set(hmm.topology.phones)):
        raise InputError(
            f"{mmf}: has no model of {listing(missing)}, which {dictionary} uses; only monophones can be imported"
        )
    if tees := [phone for phone, matrix in hmm.topology.matrices.items() if matrix[0, -1] and phone != SILENCES[1]]:
        raise InputError(f"{mmf}: {listing(tees)} can be skipped whole, which only sp may")
    width, rest = divmod(hmm.means.shape[3], deltas + 1)
    if rest:
        raise InputError(f"{mmf}: is {hmm.means.shape[3]} wide, which is not features with {deltas} orders of deltas")
    unchanged = {"": ZScore(np.zeros(width, np.float32), np.ones(width, np.float32))}
    entry = {"name": "htk", "system": "monophone", "map": PHONEMES, "validation_accuracy": 0.0}
    with RunWriter(out, digest(mmf, dictionary, arpa, weights, frame_rate, deltas)) as writer:
        front_end = FrontEnd(Encoder(settings), f"features {width} wide", frame_rate, unchanged, fixed_rate=True)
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
        writer.publish()
