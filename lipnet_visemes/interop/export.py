"""Write a run's system and data in the formats of HTK, Kaldi and k2."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Utterance
from lipnet_visemes.corpora.splits import by_speaker
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.arpa import format_arpa
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.dictionary import format_dictionary
from lipnet_visemes.formats.htk import format_mlf, format_parameters, quote
from lipnet_visemes.formats.htk_kinds import Kind
from lipnet_visemes.formats.kaldi import write_matrix
from lipnet_visemes.formats.mmf import format_mmf
from lipnet_visemes.hmm.acceptors import format_acceptor
from lipnet_visemes.hmm.htk import model_set
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recogniser import Recogniser, frames_of, ready
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.store.run import distinct_file_names

Files = Iterator[tuple[str, str | bytes]]


def _lines(lines: Iterator[object] | Sequence[object]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _htk_config(kind: Kind, front_end: FrontEnd, crosses_words: bool) -> str:
    settings: dict[str, object] = {"TARGETKIND": kind}
    if kind.orders:
        settings |= dict.fromkeys(["DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW"], front_end.settings.delta_window)
    if crosses_words:
        settings |= {"FORCECXTEXP": "T", "ALLOWXWRDEXP": "T"}
    return _lines(f"{name} = {value}" for name, value in settings.items())


def system_files(system: System, front_end: FrontEnd) -> Files:
    if system.map.groups_phonemes:
        yield "map.json", json.dumps(system.map.visemes, indent=1, ensure_ascii=False) + "\n"
    yield "htk/dict", format_dictionary(system.lexicon)
    yield "htk/lm.arpa", format_arpa(list(system.ngrams.grams()))
    yield "htk/weights", f"-s {system.weights.scale:g} -p {system.weights.penalty:g}\n"
    yield "htk/frame_rate", f"{front_end.frame_rate:g}\n"
    if isinstance(system.model, HMM):
        models, logical = model_set(system.model)
        kind, names = front_end.htk_kind or Kind(), [*((name,) for name in models.models), *logical.items()]
        yield "htk/hmmdefs", format_mmf(replace(models, kind=kind))
        yield "htk/hmmlist", _lines(" ".join(map(quote, line)) for line in names)
        yield "htk/config", _htk_config(kind, front_end, crosses_words=system.model.topology.contexts is not None)
    yield (
        "k2/graph.txt",
        format_acceptor(system.graph, system.model.log_transitions()[0], system.model.density[0], system.weights),
    )
    yield "k2/words.txt", _lines(f"{word} {n}" for n, word in enumerate(["<eps>", *system.compiler.words]))


def data_files(recogniser: Recogniser, utterances: Sequence[Utterance], left_out: dict[str, InputError]) -> Files:
    """The frames just as the system's model reads them."""
    front_end, opener, speakers = recogniser.front_end, recogniser.opener, [u.speaker for u in utterances]
    opened = opener([u.hear if front_end.settings.listens else u.load for u in utterances], speakers=speakers)
    frames = ready(recogniser.system, frames_of(front_end, opened, speakers, opener.cache), speakers)
    left_out |= {u.id: x for u, x in zip(utterances, frames, strict=True) if isinstance(x, InputError)}
    ids, people = distinct_file_names([u.id for u in utterances]), distinct_file_names(list(by_speaker(utterances)))
    kept = sorted((ids[u.id], u, x) for u, x in zip(utterances, frames, strict=True) if isinstance(x, np.ndarray))
    archive, script = io.BytesIO(), []
    for name, _, x in kept:
        yield f"htk/features/{name}.htk", format_parameters(Features(x, front_end.frame_rate))
        script.append(f"{name} feats.ark:{write_matrix(archive, name, x)}")
    yield "htk/words.mlf", format_mlf({name: u.words for name, u, _ in kept})
    for side in TRAIN, VALIDATION, TEST:
        if listed := [f"features/{name}.htk" for name, u, _ in kept if (u.side or TRAIN) == side]:
            yield f"htk/{side}.scp", _lines(listed)
    yield "kaldi/feats.ark", archive.getvalue()
    yield "kaldi/feats.scp", _lines(script)
    yield "kaldi/text", _lines(" ".join([name, *u.words]) for name, u, _ in kept)
    yield "kaldi/utt2spk", _lines(f"{name} {people[u.speaker]}" for name, u, _ in kept)
    groups = by_speaker(u for _, u, _ in kept)
    yield (
        "kaldi/spk2utt",
        _lines(sorted(" ".join([people[speaker], *(ids[u.id] for u in group)]) for speaker, group in groups.items())),
    )
    yield "kaldi/frame_shift", f"{1 / front_end.frame_rate:.10g}\n"
    yield "kaldi/test.list", _lines(name for name, u, _ in kept if u.side == TEST)
