"""Small models and data for tests, and the brute-force oracles that they are compared with."""

import csv
import itertools
import json
import struct
from pathlib import Path

import numpy as np
import torch
from scipy.special import logsumexp
from scipy.stats import norm

from lipnet_visemes.corpora import demo
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.estimation import mix_up
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import FINAL, NONE, START, Graph, stack
from lipnet_visemes.language.lexicon import phones_of
from lipnet_visemes.language.topology import standard_topology

INPUTS = Path(__file__).parent / "inputs"
LEXICON = {"bee": [("b", "iy")], "pea": [("p", "iy")], "ah": [("aa",), ("iy", "aa")], "far": [("f", "aa")]}


def labial(phone):
    return "labial" if phone in ("b", "p") else phone


def random_hmm(seed, states=3, dimensions=3, components=2, units=(str,), lexicon=LEXICON):
    topology = standard_topology(phones_of(lexicon), states)
    hmm = HMM(topology, [tie(topology, unit) for unit in units], dimensions, components)
    mix_up(hmm, components)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in hmm.parameters():
            parameter.copy_(torch.randn(parameter.shape, generator=generator) * 0.7)
    return hmm, Compiler(topology, lexicon)


def random_batch(seed, compiler, utterances=12, dimensions=3, frames=(30, 90), members=None):
    rng = np.random.default_rng(seed)
    graphs = [compiler.transcript(rng.choice(compiler.words, rng.integers(1, 4)).tolist()) for _ in range(utterances)]
    features = [rng.normal(size=(rng.integers(*frames), dimensions)).cumsum(0) / 3 for _ in graphs]
    return Batch.of(features, stack(graphs), members)


def random_graph(rng, nodes=4, arcs=11, states=4, transitions=5):
    """Any acceptor at all: with cycles, parallel arcs, and nodes that lead nowhere."""
    target = np.sort(np.append(rng.integers(0, nodes, arcs - 1), FINAL))
    return Graph(
        source=rng.choice([n for n in range(nodes) if n != FINAL], arcs).astype(np.uint32),
        target=target.astype(np.uint32),
        label=rng.integers(0, states, arcs).astype(np.uint32),
        word=np.full(arcs, NONE, np.int32),
        lm=rng.normal(size=arcs).astype(np.float32),
        penalties=rng.integers(0, 2, arcs).astype(np.int8),
        transitions=rng.integers(NONE, transitions, (arcs, 2)).astype(np.int32),
        first_arc=np.array([0, arcs]),
        nodes=np.array([nodes]),
    )


def all_paths(graph, frames):
    paths = [((), START)]
    for _ in range(frames):
        paths = [((*arcs, a), graph.target[a]) for arcs, node in paths for a in np.flatnonzero(graph.source == node)]
    return [arcs for arcs, node in paths if node == FINAL]


def densities(hmm, model, frames):
    """(frames, states) log-densities, by SciPy."""
    means, log_variances, logits = (p[model].detach().double().numpy() for p in list(hmm.parameters())[:3])
    each = norm.logpdf(np.asarray(frames)[:, None, None], means, np.exp(log_variances / 2)).sum(3)
    return logsumexp(each + logits - logsumexp(logits, axis=1, keepdims=True), axis=2)[:, hmm.density[model]]


def phone_string_scores(hmm, phones, emissions):
    """The score of every way through a string of phones, straight from the transition matrices and with no graph."""
    topology = hmm.topology
    log_a = dict(zip(topology.transitions, hmm.log_transitions()[0].tolist(), strict=True))

    def walk(place, state, t):
        if place == len(phones):
            return [0.0] if t == len(emissions) else []
        phone, scores = phones[place], []
        for j in range(len(topology.matrices[phone])):
            if (step := log_a.get((phone, state, j))) is None:
                continue
            if j == len(topology.matrices[phone]) - 1:
                scores += [step + rest for rest in walk(place + 1, 0, t)]
            elif t < len(emissions):
                scores += [step + emissions[t, topology.state_id[phone, j]] + rest for rest in walk(place, j, t + 1)]
        return scores

    return walk(0, 0, 0)


def sentence_scores(hmm, words, emissions):
    strings = itertools.product(*(LEXICON[word] for word in words))
    spelled = (
        ["sil", *(phone for pronunciation in string for phone in (*pronunciation, "sp")), "sil"] for string in strings
    )
    return [score for phones in spelled for score in phone_string_scores(hmm, phones, emissions)]


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def word_error(run, units="phonemes"):
    rows = [row for row in table(run / "results.csv") if (row["map"], row["unit"]) == (units, "word")]
    return 100 * sum(int(row[key]) for row in rows for key in "DSI") / sum(int(row["N"]) for row in rows)


def film(path, images, rotation=0, mirrored=False, aspect=None):
    import av  # the k2 environment has no video libraries

    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("mpeg4", 25, width=images[0].shape[1], height=images[0].shape[0], bit_rate=8_000_000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for image in [*images, None]:
            file.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "rgb24")))
    return path


WORDS = {"bee": "b iy", "pea": "p iy", "far": "f aa r", "two": "t uw", "moo": "m uw"}
PLACES = {phone: 3 * np.eye(10)[n] for n, phone in enumerate(["sil", "b", "p", "m", "iy", "f", "aa", "r", "t", "uw"])}
PLACES["p"] = PLACES["b"]


class Toy:
    """Three speakers say 20 sentences each. The last five of each are the test set."""

    def __init__(self, folder, lengths=(2, 4)):
        self.folder, self.rows = folder, {}
        rng = np.random.default_rng(0)
        for speaker in "ann", "bob", "cy":
            for n in range(20):
                words = rng.choice(list(WORDS), rng.integers(*lengths))
                phones = ["sil", *" ".join(WORDS[word] for word in words).split(), "sil"]
                frames = np.array([PLACES[phone] for phone in phones]).repeat(4, axis=0)
                noisy = frames + rng.normal(0, 0.4, frames.shape)
                self.put(f"{speaker}_{n}", noisy, " ".join(words), "train" if n < 15 else "test")

    def put(self, name, values, text=None, split=None):
        if values is not None:
            np.save(self.folder / f"{name}.npy", values)
        if text is not None:
            self.rows[name] = f"{name},{name.split('_')[0]},{text},{name}.npy,{split}\n"

    def overrides(self):
        (self.folder / "manifest.csv").write_text("id,speaker,text,path,split\n" + "".join(self.rows.values()))
        return "corpus=manifest", f"corpus.root={self.folder}", "model.mixtures=2", "model.passes=[6,3]"


def about(run):
    return json.loads((run / "run.json").read_text())


def workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def binary_mmf(models, kind="USER"):
    """As HTK's -B saves a model set: a colon and a byte for a keyword, and big-endian shorts and floats."""

    def array(code, values):
        return b":" + bytes([code]) + struct.pack(">h", len(values)) + np.asarray(values, ">f4").tobytes()

    width = models.mixtures[0].means.shape[1]
    content = b"~o\n:\x05" + struct.pack(">hh", 1, width) + b":\x06" + struct.pack(">h", width) + b":\x07"
    content += f"<{kind}><DIAGC>".encode()
    for n, (weights, means, variances) in enumerate(models.mixtures):
        content += f'~s "S{n}"'.encode() + b":\x03" + struct.pack(">h", len(weights))
        for k, weight in enumerate(weights):
            content += b":\x11" + struct.pack(">hf", k + 1, weight) + array(20, means[k]) + array(21, variances[k])
            content += b":\x18" + struct.pack(">f", 1.5)
    for name, (states, transitions) in models.models.items():
        content += f'~h "{name}"'.encode() + b":\x00:\x04" + struct.pack(">h", len(transitions))
        content += b"".join(b":\x0f" + struct.pack(">h", i) + f'~s "S{n}"'.encode() for i, n in enumerate(states, 2))
        content += array(27, transitions) + b":\x02"
    return content


def mouth_corpus(folder, save):
    """Sixty of the demo's sentences, each stored by `save(stem, frames)`. Returns the overrides that read them."""
    corpus, rows = demo.read(talkers=1, sentences=60, vocabulary=12), ["id,speaker,text,path,split"]
    for u in corpus.utterances:
        path = save(folder / u.id, u.load().frames)
        rows.append(f"{u.id},{u.speaker},{' '.join(u.words)},{path.name},{u.side}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    (folder / "lexicon.txt").write_text(
        "".join(f"{w} {' '.join(*phones)}\n" for w, phones in corpus.pronunciations.items())
    )
    return "corpus=manifest", f"corpus.root={folder}", f"language.lexicon={folder / 'lexicon.txt'}"
