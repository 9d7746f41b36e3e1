"""Time the three stages of the shared folder's Kaldi recipe with one job a core, and print the figures as JSON.

Usage: kaldi_triphone.py SHARED
"""

import argparse
import json
import os
import re
import runpy
import sys
import tempfile
import time
from pathlib import Path

JOBS = range(len(os.sched_getaffinity(0)))
ACCS = " ".join(f"acc{job}" for job in JOBS)
# Each step that goes through the data, and what joins its jobs' results.
STEPS = {
    r"compile-train-graphs [^;]*": "",
    r"(gmm-align-compiled|align-equal-compiled) [^;]*": f"cat {ACCS.replace('acc', 'ali')} > ali",
    r"gmm-acc-stats-ali [^;]*": f"gmm-sum-accs acc {ACCS}",
    r"acc-tree-stats [^;]*": f"sum-tree-stats acc {ACCS}",
    r"ali-to-post [^;]*": "",
    r"(splice-feats|add-deltas) [^;|]*ark:train.raw[^;|]*(\| transform-feats [^;]*)?(?=;|$)": "",
    r"convert-ali [^;]*; mv ali2 ali": "",
}


def side_by_side(step):
    """One copy of a step for each job, on that job's files."""
    copies = (re.sub(r"(ark:(train|text|graphs|ali2?)| ali2?| acc)\b(?!-)", rf"\g<1>{job}", step) for job in JOBS)
    return (
        "jobs=(); " + "".join(f"({one}) & jobs+=($!); " for one in copies) + 'for j in "${jobs[@]}"; do wait $j; done'
    )


def parallel(command):
    def split(found):
        join = next(after for step, after in STEPS.items() if re.match(step, found[0]))
        return side_by_side(found[0]) + f"; {join}" * bool(join)

    command = re.sub("|".join(f"(?<!'ark:)(?:{step})" for step in STEPS), split, command)
    command = command.replace("--train-feats=ark:train ", "--train-feats=ark:train0 ")
    return re.sub(r"(est-(mllt|lda)[^;]*) acc\b", rf"\1 {ACCS}", command)


if __name__ == "__main__":
    shared = Path(sys.argv[1])
    recipe_class = runpy.run_path(str(shared / "tools/kaldi_baseline.py"))["Recipe"]
    module, decoding = recipe_class.align.__globals__, []
    run, word_error = module["run"], recipe_class.word_error

    def timed(self, context):
        start = time.perf_counter()
        error = word_error(self, context)
        decoding.append(time.perf_counter() - start)
        return error

    recipe_class.word_error, module["run"] = timed, lambda command: run(parallel(command))
    settings = {"speaker": "s1", "centre": False, "upsample": 2, "acoustic_scale": 0.03, "splice": 3, "lda_dim": 40}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        first = time.perf_counter()
        recipe = recipe_class(argparse.Namespace(data=shared / "data/grid-s1-aam", **settings))
        lines, start = Path("text").read_text().splitlines(), time.perf_counter()
        for job in JOBS:
            module["write"](f"text{job}", lines[job * len(lines) // len(JOBS) : (job + 1) * len(lines) // len(JOBS)])
            run(f"subset-feats --include=text{job} ark:train.raw ark:train{job}.raw")
        errors, end = [recipe.monophone(), recipe.triphone(), recipe.lda_mllt()], time.perf_counter()
    print(json.dumps({"word_errors": errors, "training": end - start - sum(decoding), "whole": end - first}))
