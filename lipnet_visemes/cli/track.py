"""`track`."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lipnet_visemes import devices, progress, threads
from lipnet_visemes.cli.flags import refuse
from lipnet_visemes.cli.outputs import failed, stems
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.landmarks import EYE_COLUMNS
from lipnet_visemes.formats.media import read_frames, write_video
from lipnet_visemes.formats.tables import format_rows
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.settings import TrackingSettings
from lipnet_visemes.recogniser.trackers import LINEAR_PREDICTORS, Trackers
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.files import replacing, write_atomically
from lipnet_visemes.store.run import TRACKERS, Run, name_of
from lipnet_visemes.vision.overlay import overlaid
from lipnet_visemes.vision.tracks import Track


def _rows(track: Track) -> Iterator[list[object]]:
    points = (f"{axis}{n}" for n in range(track.points.shape[1]) for axis in "xy")
    yield ["frame", "time", "found", "meshed", "residual", *points, *EYE_COLUMNS]
    for n, (time, residual) in enumerate(zip(track.times.tolist(), track.residual.tolist(), strict=True)):
        state = int(track.found[n]), int(track.meshed[n]), round(residual, 3) if residual == residual else ""
        yield [
            n,
            round(time, 4),
            *state,
            *(round(x, 2) for marks in (track.points, track.eyes) for x in marks[n].ravel().tolist()),
        ]


def track(arguments: Namespace) -> int:
    files, device, out = arguments.files, devices.choose(arguments.device), arguments.out
    names = stems(files, out, (".csv", ".tracked.mp4")[: 2 - arguments.no_video], arguments.force)
    loads, people = (
        [partial(read_clip, path, pictures="faces") for path in files],
        [path.absolute().parent.name for path in files],
    )
    if arguments.run:
        refuse(arguments, ["tracker", "refine", "labels", "lips"], "--run brings trackers of its own")
        with (run := Run(arguments.run)).checked():
            run = run.holding(min(run.about["systems"], key=lambda entry: (entry["system"] == "audio", name_of(entry))))
            trackers = Trackers.load(run.verified(TRACKERS), run.about, device)
    else:
        name = arguments.tracker or LINEAR_PREDICTORS
        if name != LINEAR_PREDICTORS:
            refuse(arguments, ["refine"], f"it follows the linear predictors, and the tracker is {name}")
        if not arguments.labels:
            refuse(arguments, ["lips"], "it picks among the points of --labels")
        settings = TrackingSettings(refine=arguments.refine, labels=arguments.labels, lips=arguments.lips)
        trackers = Trackers(name, settings, device)
        clips = list(zip(people, files, loads, strict=True))
        trackers.learn_from(
            {
                person: {path.stem: load for folder, path, load in clips if folder == person}
                for person in dict.fromkeys(people)
            }
        )

    def write(job: tuple[Path, str, Recording | InputError]) -> bool:
        path, name, recording = job
        if isinstance(recording, InputError) or recording.track is None or recording.video is None:
            return bool(failed(path, recording if isinstance(recording, InputError) else InputError("is not a video")))
        write_atomically(out / f"{name}.csv", format_rows(_rows(recording.track)).encode())
        if not arguments.no_video:
            with replacing(out / f"{name}.tracked.mp4") as partial_file:
                write_video(partial_file, overlaid(read_frames(recording.video), recording.track), recording.frame_rate)
        if recording.faceless:
            progress.say(f"{path}: bridged: {recording.gaps}")
        return False

    opened = Opener(Cache(arguments.cache), None, trackers, spools=False)(loads, "videos", people)
    failures = list(
        progress.track(threads.spread(write, zip(files, names, opened, strict=True)), "Writing", len(files))
    )
    print(f"Tracked {failures.count(False)} of {len(files)} videos into {out}")
    return int(any(failures))
