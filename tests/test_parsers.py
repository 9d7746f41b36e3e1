"""Seeded mutations of every kind of file: a parser gives a result or an `InputError`, and nothing else."""

import io
import os
import random

import numpy as np
import pytest
from builders import INPUTS, binary_mmf, random_hmm

from lipnet_visemes.corpora import htk, manifest
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.arpa import format_arpa
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.dictionary import format_dictionary, read_dictionary
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.htk import format_mlf, format_parameters, read_mlf
from lipnet_visemes.formats.kaldi import read_ark, read_scp, write_matrix
from lipnet_visemes.formats.landmarks import read_landmarks, read_pts
from lipnet_visemes.formats.mmf import format_mmf
from lipnet_visemes.formats.readers import read_sheets
from lipnet_visemes.formats.transcripts import read_pairs, read_transcripts
from lipnet_visemes.hmm.htk import load_mmf, model_set
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.ngrams import estimate_ngrams, load_ngrams
from lipnet_visemes.language.topology import standard_topology
from lipnet_visemes.scoring.confusion import read_confusion
from lipnet_visemes.visemes.clustering import cluster
from lipnet_visemes.visemes.maps import read_map

ROUNDS = int(os.environ.get("LIPNET_VISEMES_MUTATIONS", 120))
PIECES = [
    b"",
    b"\n",
    b" ",
    b",",
    b";",
    b'"',
    b"\\",
    b"-1",
    b"0",
    b"nan",
    b"1e999",
    b"9" * 5000,
    b".",
    b"\xc2\xb2",
    b"\xff\x7f",
    b"<s>",
    b"=",
    b"~",
]
X = np.arange(12, dtype=np.float32).reshape(4, 3)


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def compiled(path):
    return Compiler(standard_topology("ab"), {"a": [("a",)], "b": [("b",)]}).grammar(load_ngrams(path))


def opened(corpus):
    return [u.load() for u in corpus.utterances]


SAMPLES = {
    "lm.arpa": (format_arpa(list(estimate_ngrams([["a", "b"], ["b"]], "ab", 3).grams())), compiled),
    "dict": ("A [a] 0.5 ey sp\n;;; note\nB(2) b iy\n", read_dictionary),
    "a.mlf": ('#!MLF!#\n"*/a.lab"\n0 100 one\n"t\\303\\251"\n.\n"b/c.lab"\n.\n', read_transcripts),
    "text.csv": ("id,text\na,one two\nb,\n", read_transcripts),
    "hmmdefs": (format_mmf(model_set(random_hmm(0, 1, 2, lexicon={"a": [("a",)]})[0])[0]), load_mmf),
    "b.htk": (format_parameters(Features(X, 100)), read_clip),
    "a.npy": (written(lambda file: np.save(file, X)), read_clip),
    "a.npz": (
        written(lambda file: np.savez_compressed(file, frames=np.ones((2, 3, 3), np.uint8), frame_rate=25)),
        read_clip,
    ),
    "a.ark": (
        written(lambda file: write_matrix(file, "a", X)) + b"b [\n1 2\n3 4 ]\n",
        lambda path: list(read_ark(path)),
    ),
    "a.pts": ("version: 1\nn_points: 2\n{\n1 2\n3.5 4\n}\n", read_pts),
    "marks.csv": ("frame,found,x0,y0,x1,y1\n0,1,1,2,3,4\n1,0,,,,\n", read_landmarks),
    "readers.csv": (
        "reader,stage,clip,text\nR1,1,a,The 21st F2\nR2,2,b,1.5\n",
        lambda path: read_sheets(path, ["a", "b"]),
    ),
    "manifest.csv": (
        "id,speaker,text,path,start,end\na,s,one,a.htk,0.01,0:00.03\n",
        lambda path: opened(manifest.read(path)),
    ),
    "train.scp": ("a.htk\nc.htk=a.htk[1,2]\n", lambda path: opened(htk.read(path))),
    "a.trn": ("one two (a-1)\n(a-2)\nthree (b-1 -20)\n", read_transcripts),
    "a.txt": ('u1 one two\n"my clip 2" three\nyour clip 3\tfour\n', lambda path: read_pairs(path, path)),
    "a.tsv": ("Notes\nwho\twhat\nu1\tone two\nu2\t\n", lambda path: read_pairs(path, path)),
    "a.wrd": ("one two\n\nthree\n", lambda path: read_pairs(path, path)),
    "a.ctm": ("u1 1 0.5 0.2 two\nu1 1 0.1 0.2 one\n", read_transcripts),
    "a.json": ('[{"id": "u1", "text": "one two"}, {"id": 2, "text": ["three"]}]', read_transcripts),
    "binary.mmf": (binary_mmf(model_set(random_hmm(0, 1, 2, lexicon={"a": [("a",)]})[0])[0]), load_mmf),
    "feats.scp": ("a a.ark:2[1:2,0:1]\n", lambda path: [entry.read() for entry in read_scp(path).values()]),
    "map.json": ('{"name": "x", "map": {"lips": {"phonemes": ["p", "b"]}, "teeth": {"phonemes": "f v"}}}', read_map),
    "map.txt": ("# mine\nlips: p b m\nteeth f v\nch -> pout\n", read_map),
    "bare.csv": ("p,lips,pat\nb,lips,bat\nf,teeth,fat\n", read_map),
    **{
        name: ((INPUTS / "matrices" / name).read_bytes(), lambda path: cluster(read_confusion(path)))
        for name in ("hresults.txt", "markdown.txt", "decimal-commas.csv", "ipa.csv", "workbook.xlsx")
    },
    "map.csv": ("viseme,phonemes\nv1,p b\nv2,f\n", read_map),
    "confusions.csv": (",p,b,Del\np,3,1,0\nb,2,4,1\nIns,1,0,\n", lambda path: cluster(read_confusion(path))),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_is_read_or_refused_by_name(name, write):
    (sample, read), rng = SAMPLES[name], random.Random(name)
    write("a.htk", SAMPLES["b.htk"][0])
    write("a.ark", SAMPLES["a.ark"][0])
    write("words.mlf", format_mlf({"a": ["one"], "c": ["two"]}))
    read(write(name, sample := sample.encode() if isinstance(sample, str) else sample))
    refused = 0
    for _ in range(ROUNDS):
        content = sample
        for _ in range(rng.randint(1, 3)):
            at, other = (rng.randint(0, len(content)) for _ in range(2))
            piece = rng.choice(
                [rng.choice(PIECES), content[other : other + rng.randint(1, 30)], bytes([rng.randrange(128)])]
            )
            content = content[:at] + piece + content[at + rng.choice([0, 1, len(piece), 8]) :]
        try:
            read(write(name, content))
        except InputError as error:
            assert str(error).startswith("/") or name == "feats.scp", error
            refused += 1
    assert refused


def test_any_word_survives_an_mlf_and_a_dictionary(write):
    rng = random.Random(0)
    words = sorted({"".join(rng.choices("ab'\"\\.(1)#;é<-", k=rng.randint(1, 4))) for _ in range(400)})
    assert [label.name for label in read_mlf(write("a.mlf", format_mlf({"a": words})))["a"]] == words
    found = read_dictionary(write("dict", format_dictionary({word: [("a",)] for word in words}))).entries
    assert sorted(found.keys() - {"<s>", "</s>"}) == words
