"""Keep in the run what shows how well each speaker was tracked."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.store.files import write_atomically

_WORST, _SPEAKERS_SHOWN = 5, 60


def record_tracking(records: Records, opened: Sequence[tuple[Utterance, Recording]], photographs: bool) -> None:
    """A row for each video, and for each speaker, the most doubtful frame of each of their most doubtful videos.

    Those are drawn as outlines, unless `photographs` are asked for.
    """
    filmed = [(u, r.video, r.track) for u, r in opened if r.video and r.track is not None]
    if not filmed:
        return
    import cv2

    from lipnet_visemes.recogniser.videos import frame_at
    from lipnet_visemes.vision.overlay import close_up

    doubts = [track.doubt for *_, track in filmed]
    records.tables["tracking.csv"] = [("id", "speaker", "frames", "meshed", "bridged", "worst_frame", "doubt")]
    speakers: dict[str, list[int]] = {}
    for n, ((u, _, track), doubt) in enumerate(zip(filmed, doubts, strict=True)):
        counts = len(doubt), int(track.meshed.sum()), int((~track.found).sum())
        records.tables["tracking.csv"].append(
            (u.id, u.speaker, *counts, int(doubt.argmax()), round(float(doubt.max()), 3))
        )
        speakers.setdefault(u.speaker, []).append(n)
    shown = records.writer.about["worst_tracked"] = {}
    for number, (speaker, own) in enumerate(list(speakers.items())[:_SPEAKERS_SHOWN]):
        worst = [(*filmed[n], int(doubts[n].argmax())) for n in sorted(own, key=lambda n: -doubts[n].max())[:_WORST]]
        tiles = [close_up(frame_at(video, at) if photographs else None, track, at) for _, video, track, at in worst]
        suffix = ".jpg" if photographs else ".png"
        strip = cv2.imencode(suffix, np.hstack(tiles)[..., ::-1])[1].tobytes()
        write_atomically(records.writer.folder / f"tracking/{number}{suffix}", strip)
        shown[speaker] = [(u.id, frame) for u, *_, frame in worst]
