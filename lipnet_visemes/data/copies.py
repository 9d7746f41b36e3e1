"""More training data from the same utterances: copies at another pace, and for bare mouths, slightly moved."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import check_number, check_switch
from lipnet_visemes.features.dynamics import resampled_length
from lipnet_visemes.formats.clips import Features, Mouth
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.recogniser.recordings import Recording

_DEFAULT = defaults("config", "copies")


@dataclass(frozen=True)
class Copies:
    count: int = _DEFAULT.count
    stretch: float = _DEFAULT.stretch
    warp: float = _DEFAULT.warp
    mirror: bool = _DEFAULT.mirror

    def __post_init__(self) -> None:
        check_number("copies.count", self.count, 0, 100, whole=True)
        check_number("copies.stretch", self.stretch, 0, 0.5)
        check_number("copies.warp", self.warp, 0, 0.5)
        check_switch("copies.mirror", self.mirror)

    def _moved(self, pieces: Callable[[], Iterable[Features | Mouth]], seed: int) -> Iterator[Features | Mouth]:
        """Landmarks would undo the move, so a mouth that has them stays where it is."""
        for piece in pieces():
            if isinstance(piece, Mouth) and piece.landmarks is None:
                moved = Augmentation(self.mirror, warp=self.warp).pictures(
                    torch.tensor(piece.frames[None]), np.random.default_rng(seed)
                )
                piece = replace(piece, frames=moved[0].round().byte().numpy())
            yield piece

    def of(
        self, recording: Recording, words: Sequence[str], rate: float, compiler: Compiler, seed: int
    ) -> Iterator[Recording]:
        """They depend only on the recording and the seed. One whose states would not fit keeps its own pace."""
        rng = np.random.default_rng([seed, int(recording.digest, 16)])
        for _ in range(self.count):
            paced = recording.frame_rate * (1 + rng.uniform(-self.stretch, self.stretch))
            warp_seed = int(rng.integers(1 << 62))
            frames = resampled_length(recording.frames, paced, rate)
            fits = frames >= compiler.fewest_frames(words) and not too_long(frames, compiler.transcript_nodes(words))
            yield replace(
                recording,
                frame_rate=paced if fits else recording.frame_rate,
                pieces=partial(self._moved, recording.pieces, warp_seed),
                treatment=recording.treatment if recording.track else f"copy {warp_seed}",
            )
