"""Time the study on `grid-geometry`, beside Kaldi's passes, and as the speakers grow. See docs/benchmarks.md."""

import argparse
import contextlib
import resource
import runpy
import shutil
import tempfile
from pathlib import Path

from harness import command, save, shared_folder

from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import Run

PASSES = {5: 4, 2: 4, 1: 3}  # for each number of Gaussians a state


def kaldi_frames_a_second(shared):
    """Over the study's eleven passes, on all of a speaker's frames, so that starting programs counts for little."""
    import kaldiio

    tool = runpy.run_path(str(shared / "tools/kaldi_baseline.py"))
    settings = {"speaker": "s2", "centre": True, "upsample": 2, "acoustic_scale": 0.1}
    recipe, seconds = tool["Recipe"](argparse.Namespace(data=shared / "data/grid-geometry", **settings)), 0
    recipe.monophone()
    for gaussians, passes in PASSES.items():
        total = 3 * len(recipe.phones) * gaussians
        tool["run"](f"gmm-acc-stats-ali mdl ark:train ark:ali acc; gmm-est --mix-down={total} mdl acc mdl")
        seconds += passes * recipe.speed()["pass_seconds"]
    return sum(PASSES.values()) * sum(len(x) for _, x in kaldiio.load_ark("train")) / seconds


def study(shared, out, speakers, utterances):
    root = shared / "data/grid-geometry"
    names = sorted({line.split()[1] for line in (root / "utt2spk").read_text().splitlines()}, key=lambda s: int(s[1:]))
    chosen = f"corpus.speakers=[{','.join(names[:speakers])}]", f"corpus.max_per_speaker={utterances}"
    seconds = command(
        "train", "experiment=bear2018", "corpus=kaldi", f"corpus.root={root}", *chosen, f"out={out}", repeats=1
    )
    about, timings = Run(out).about, read_json(out / "timings.json")
    models, rate = about["study"]["models"], about["study"]["frames_trained"] / timings["training"]
    work = timings["training"] + timings["decoding"]
    print(
        f"{speakers} speakers of {utterances} utterances on {about['device']}: {seconds:.1f} s in all, "
        f"{timings['training']:.1f} training, {timings['decoding']:.1f} decoding; {models:,} models, "
        f"{1000 * work / models:.1f} ms each; {rate / 1e6:.2f} million frames a second."
    )
    return {"seconds": seconds, "models": models, "frames_a_second": rate} | timings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--growth", action="store_true", help="also time 6, 12 and 24 speakers of 50 utterances")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    arguments, shared = parser.parse_args(), shared_folder()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        study(shared, folder / "warm", 2, 20)  # compiles the kernels
        figures = {"study": study(shared, folder / "study", 12, 200)}
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB.")
        if shutil.which("gmm-align-compiled"):
            with contextlib.chdir(scratch):
                rate = kaldi_frames_a_second(shared)
            figures["kaldi"] = {"frames_a_second": rate}
            print(
                f"Kaldi: {rate / 1e6:.3f} million frames a second; {figures['study']['frames_a_second'] / rate:.1f}x."
            )
        for speakers in (6, 12, 24) * arguments.growth:
            figures[f"{speakers} speakers"] = study(shared, folder / f"{speakers}", speakers, 50)
    save("study", figures)


if __name__ == "__main__":
    main()
