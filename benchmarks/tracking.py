"""Time each tracker from GRID's videos to features, and compare its tracks and word error with the face mesh's."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import command, save, shared_folder, word_error

from lipnet_visemes.formats.clips import Video
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.store.run import Run

_SILENT = 12  # frames at the end of a clip


def held_out_tracks(run, root, cache):
    paths = [root / f"s1/{name[3:]}.mp4" for name in (root / "test.list").read_text().split()]
    recogniser = Recogniser.load(run, cache=cache)
    return [
        r.track
        for r in recogniser.opener([lambda path=path: Video(path) for path in paths], speakers=["s1"] * len(paths))
    ]


def main():
    root, figures = shared_folder() / "data/grid", {}
    grid = "train", "experiment=recognise", "corpus=grid", f"corpus.root={root}"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        command(*grid, "corpus.max_per_speaker=10", f"cache={scratch / 'warm'}", f"out={scratch / 'first'}", repeats=1)
        for name in "face_mesh", *(sys.argv[1:] or ["linear_predictors", "aam"]):
            run, cache = scratch / name, scratch / f"{name}-cache"
            command(*grid, f"tracker={name}", f"cache={cache}", f"out={run}", repeats=1)
            tracks = held_out_tracks(run, root, cache)
            if name == "face_mesh":
                mesh = tracks
            seconds = json.loads((run / "timings.json").read_text())["front_end"]
            frames = sum(int(row["frames"]) for row in Run(run).table("tracking.csv", "frames"))
            distances = np.concatenate(
                [np.linalg.norm(a.lips - b.lips, axis=2).mean(1) for a, b in zip(tracks, mesh, strict=True)]
            )
            figures[name] = {
                "seconds": seconds,
                "frames_a_second": frames / seconds,
                "distance": float(distances.mean()),
                "jitter": float(
                    np.mean(
                        [np.linalg.norm(np.diff(track.lips[-_SILENT:], 2, axis=0), axis=2).mean() for track in tracks]
                    )
                ),
                "meshed": float(np.concatenate([track.meshed for track in tracks]).mean()),
                "word_error": word_error(run),
            }
            print(name, *(f"{key} {value:.4g}" for key, value in figures[name].items()), sep="; ", flush=True)
    save("tracking", figures)


if __name__ == "__main__":
    main()
