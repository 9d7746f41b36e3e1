"""How well copies are told from other takes: `make bench-duplicates`. It needs FFmpeg on the path."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from harness import shared_folder

from lipnet_visemes.corpora import avletters, grid, manifest
from lipnet_visemes.formats.clips import Mouth, Video
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.media import write_video
from lipnet_visemes.recogniser.conforming import Mouths
from lipnet_visemes.recogniser.duplicates import Finder, Said
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import Cache

DATA = shared_folder() / "data"
CLIPS = 12
WAYS = {
    "remuxed.mkv": "-c copy",
    "crf23.mp4": "-crf 23",
    "crf30.mp4": "-crf 30",
    "crf38.mp4": "-crf 38",
    "mpeg4.avi": "-c:v mpeg4 -q:v 8",
    "30fps.mp4": "-r 30",
    "rescaled.mp4": "-vf scale=trunc(iw*0.4)*2:trunc(ih*0.4)*2,eq=brightness=0.05",
    "trimmed.mp4": "-ss 0.2",
}


def saved_again(clip, target, options):
    if isinstance(clip, Mouth):
        source = target.with_name("source.mp4")
        write_video(source, [(frame.repeat(3, 2), n / 25) for n, frame in enumerate(clip.frames)], 25)
        clip = Video(source)
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", clip.path, *options.split(), target], check=True)
    return partial(read_clip, target)


def measure(name, corpus, folder):
    utterances, cache, trackers = corpus.utterances, Cache(), Trackers("linear_predictors")
    trackers.learn_from({"all": {u.id: u.load for u in utterances}})
    opener = Opener(cache, None, trackers, False, Mouths.usual_in([u.load for u in utterances], trackers))

    def opened(loads, sentences):
        recordings = opener(loads, speakers=["all"] * len(loads))
        assert all(isinstance(recording, Recording) for recording in recordings)
        return list(map(Said, recordings, sentences))

    everything = opened([u.load for u in utterances], [u.words for u in utterances])
    find = Finder(Cache(folder / "cache"), sounds=False)
    pairs = sorted(
        {tuple(sorted((utterances[a].id, utterances[b].id))) for a, b in find(everything, everything) if a != b}
    )
    print(f"{name}: {len(pairs)} matches among its {len(utterances)} clips:", *map("=".join, pairs))
    chosen = range(7, len(utterances), len(utterances) // CLIPS)[:CLIPS]
    for way, options in WAYS.items():
        loads = [saved_again(utterances[n].load(), folder / f"{name}{n}-{way}", options) for n in chosen]
        found = set(find(opened(loads, [utterances[n].words for n in chosen]), everything))
        print(f"  {Path(way).stem}: {len(found & set(enumerate(chosen)))} of {len(chosen)} copies found")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure("GRID", grid.read(DATA / "grid"), Path(scratch))
        measure("Italian", manifest.read(DATA / "italian"), Path(scratch))
        measure("AVLetters", avletters.read(DATA / "avletters"), Path(scratch))
