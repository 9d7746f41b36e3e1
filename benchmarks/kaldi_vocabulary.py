"""Kaldi's side of `vocabulary.py`: monophones on the same frames, and an optimised graph from the same bigram."""

import math
import os
import runpy
from pathlib import Path

import kaldiio

from lipnet_visemes.language.ngrams import ENTER, EXIT

PAUSE = 0.15  # the demo's chance of one after a word


def write_arpa(path, bigram):
    def line(score, *words, backoff=None):
        names = " ".join({ENTER: "<s>", EXIT: "</s>"}.get(word, word) for word in words)
        return f"{score / math.log(10)}\t{names}" + ("" if backoff is None else f"\t{backoff / math.log(10)}")

    unigrams = [
        line(p, word, backoff=bigram.backoffs.get(word)) for word, p in {ENTER: -228, **bigram.unigrams}.items()
    ]
    bigrams = [line(p, history, word) for history, row in bigram.followers.items() for word, p in row.items()]
    head = "\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}"
    Path(path).write_text("\n".join([*head, "\n\\1-grams:", *unigrams, "\n\\2-grams:", *bigrams, "\n\\end\\\n"]))


class Kaldi:
    """Works in the current folder. Training is that of the shared folder's `tools/kaldi_baseline.py`."""

    def __init__(self, shared, examples, lexicon, bigram, gaussians):
        tool = runpy.run_path(str(shared / "tools/kaldi_baseline.py"))
        self.run, self.write, self.words = tool["run"], tool["write"], ["<eps>", *lexicon, "#0", "<s>", "</s>"]
        self.number = {word: n for n, word in enumerate(self.words)}
        self.phones = [
            "<eps>",
            "sil",
            *sorted({phone for (pronunciation,) in lexicon.values() for phone in pronunciation}),
        ]
        self.jobs = range(len(os.sched_getaffinity(0)))
        self.write("topo", [tool["TOPOLOGY"].format(phones=" ".join(map(str, range(2, len(self.phones)))))])
        self.write("text", (" ".join(map(str, [e.id, *map(self.number.get, e.words)])) for e in examples))
        kaldiio.save_ark("train", {e.id: e.features for e in examples})
        self._lexicon(lexicon, "L.fst", False)
        self.run(
            f"gmm-init-mono --train-feats=ark:train topo {examples[0].features.shape[1]} mdl tree;"
            "compile-train-graphs tree mdl L.fst ark:text ark:graphs; align-equal-compiled ark:graphs ark:train ark:ali"
        )
        recipe = object.__new__(tool["Recipe"])
        recipe.estimate(20, {*range(2, 11), 12, 14, 16, 18}, (3 * len(self.phones) - 3, gaussians))
        self._graph(lexicon, bigram)

    def _lexicon(self, lexicon, name, marked):
        """State 1 is between words. If `marked`, each word ends in #1, since some are the start of others."""
        backoff, end = len(self.phones), len(self.phones) + 1
        arcs, states = ["0 1 1 0", "1 2 1 0", "3 1 1 0", *[f"1 1 {backoff} {self.number['#0']}"] * marked], 4
        for word, (phones,) in lexicon.items():
            source, labels = 1, [*map(self.phones.index, phones), *[end] * marked]
            for n, label in enumerate(labels):
                arcs.append(f"{source} {states} {label} {0 if n else self.number[word]}")
                source, states = states, states + 1
            arcs += [f"{source} 1 0 0 {-math.log(1 - PAUSE)}", f"{source} 3 0 0 {-math.log(PAUSE)}"]
        self.write("L.txt", [*arcs, "2"])
        self.run(f"fstcompile L.txt | fstrmepsilon | fstarcsort --sort_type=olabel > {name}")

    def _graph(self, lexicon, bigram):
        """The steps of Kaldi's own recipes, determinisation, minimisation and weight pushing included."""
        write_arpa("lm.arpa", bigram)
        self._lexicon(lexicon, "marked.fst", True)
        self.write("words.txt", (f"{word} {n}" for word, n in self.number.items()))
        self.write("marks", [len(self.phones), len(self.phones) + 1])
        self.graph_seconds = self.run(
            "arpa2fst --disambig-symbol='#0' --read-symbol-table=words.txt lm.arpa G.fst;"
            "fsttablecompose marked.fst G.fst | fstdeterminizestar --use-log=true | fstminimizeencoded | fstpushspecial"
            "| fstcomposecontext --context-size=1 --central-position=0 --read-disambig-syms=marks labels"
            "| fstarcsort > CLG; make-h-transducer --disambig-syms-out=disambig labels tree mdl > H;"
            "fsttablecompose H CLG | fstdeterminizestar --use-log=true | fstrmsymbols disambig | fstrmepslocal"
            "| fstminimizeencoded | add-self-loops --self-loop-scale=0.1 --reorder=true mdl"
            "| fstconvert --fst_type=const > HCLG"
        )

    def keep(self, name, examples):
        for job in self.jobs:
            kaldiio.save_ark(f"{name}{job}", {e.id: e.features for e in examples[job :: len(self.jobs)]})

    def decode(self, name, examples, scale, beam, most):
        """One job a core. Returns the seconds, and each example's words."""
        options = f"--acoustic-scale={1 / scale} --beam={beam} --max-active={most}"
        jobs = (f"gmm-decode-faster {options} mdl HCLG ark:{name}{n} ark,t:hyp{n} & all+=($!); " for n in self.jobs)
        seconds = self.run("".join(jobs) + 'for job in "${all[@]}"; do wait $job; done')
        lines = (line.split() for n in self.jobs for line in Path(f"hyp{n}").read_text().splitlines())
        found = {key: [self.words[int(n)] for n in words] for key, *words in lines}
        return seconds, [found.get(e.id, []) for e in examples]
