"""Keep in the run what shows how well each speaker was tracked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.store.facts import Facts
from lipnet_visemes.store.files import write_atomically
from lipnet_visemes.store.tables import write_frame

_WORST, _SPEAKERS_SHOWN = 5, 60


def write_tracking(folder: Path, opened: Sequence[tuple[Utterance, Recording]], photographs: bool) -> Facts:
    """A row for each video, and for each speaker, the most doubtful frame of each of their most doubtful videos.

    Those are drawn as outlines, unless `photographs` are asked for.
    """
    facts: Facts = {"pictures": photographs, "bridged_frames": sum(recording.faceless for _, recording in opened)}
    filmed = [(u, r.video, r.track) for u, r in opened if r.video and r.track is not None]
    if not filmed:
        return facts
    import cv2

    from lipnet_visemes.recogniser.videos import frame_at
    from lipnet_visemes.vision.overlay import close_up

    rows = [
        (
            u.id,
            u.speaker,
            len(track.found),
            track.meshed.sum(),
            (~track.found).sum(),
            doubt.argmax(),
            float(doubt.max()),
        )
        for u, _, track in filmed
        for doubt in [track.doubt]
    ]
    table = pd.DataFrame(rows, columns=["id", "speaker", "frames", "meshed", "bridged", "worst_frame", "doubt"])
    write_frame(folder / "tracking.csv", table.round(3))
    facts["worst_tracked"] = {}
    for number, (speaker, videos) in enumerate(list(table.groupby("speaker", sort=False))[:_SPEAKERS_SHOWN]):
        worst, tiles = videos.nlargest(_WORST, "doubt"), []
        for n, frame in zip(worst.index, worst["worst_frame"], strict=True):
            _, video, track = filmed[n]
            tiles.append(close_up(frame_at(video, frame) if photographs else None, track, frame))
        suffix = ".jpg" if photographs else ".png"
        strip = cv2.imencode(suffix, np.hstack(tiles)[..., ::-1])[1].tobytes()
        write_atomically(folder / f"tracking/{number}{suffix}", strip)
        facts["worst_tracked"][str(speaker)] = list(zip(worst["id"], worst["worst_frame"], strict=True))
    return facts
