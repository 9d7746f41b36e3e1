"""Test word errors of `experiment=recognise` with each corpus's defaults. Finished runs in `out/runs` are not repeated.

Usage: accuracy.py MODEL[:SEEDS] [DATA...], as in `accuracy.py hybrid:3 grid avletters`
"""

import sys

import numpy as np
from harness import HERE, command, shared_folder, word_error

from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.scoring.significance import bootstrap
from lipnet_visemes.store.run import Run


def corpora(data):
    """For each name, the overrides of the runs whose errors are averaged."""
    geometry = "corpus=kaldi", f"corpus.root={data / 'grid-geometry'}"
    unseen = "corpus.test_speakers=[s1,s2,s20,s22]", "corpus.max_per_speaker=300"
    return {
        "grid": [("corpus=grid", f"corpus.root={data / 'grid'}")],
        "grid-s1-aam": [("corpus=kaldi", f"corpus.root={data / 'grid-s1-aam'}")],
        "avletters": [("corpus=avletters", f"corpus.root={data / 'avletters'}")],
        "geometry": [(*geometry, f"corpus.speakers=[s{n}]") for n in range(1, 7)],
        "unseen": [(*geometry, *unseen)],
        "unseen-unadapted": [(*geometry, *unseen, "model.adapt=false")],
    }


def interval(run):
    rows = Run(run).table("hypotheses.csv", "text")
    counts = align(*([row[key].split() for row in rows] for key in ("reference", "text"))).by_utterance()
    return bootstrap(counts[:, 1:].sum(1), counts[:, :3].sum(1))


def main():
    (model, _, seeds), every = sys.argv[1].partition(":"), corpora(shared_folder() / "data")
    for name in sys.argv[2:] or list(every)[:4]:
        runs = [
            [HERE / f"out/runs/{model}-{name}-{n}-{seed}" for n in range(len(every[name]))]
            for seed in range(int(seeds or 1))
        ]
        for seed, seed_runs in enumerate(runs):
            for run, overrides in zip(seed_runs, every[name], strict=True):
                if not run.exists():
                    command(
                        "train",
                        "experiment=recognise",
                        f"model={model}",
                        f"seed={seed}",
                        *overrides,
                        f"out={run}",
                        repeats=1,
                    )
        errors = np.array([list(map(word_error, seed_runs)) for seed_runs in runs])
        ends = ", the first run's 95% interval {:.1%} to {:.1%}".format(*interval(runs[0][0]))
        parts = f"seeds {errors.mean(1).round(1)}, runs {errors.mean(0).round(1)}"
        print(f"{model} on {name}: {errors.mean():.2f}; {parts}{ends}", flush=True)


if __name__ == "__main__":
    main()
