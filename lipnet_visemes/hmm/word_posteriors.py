"""How likely each word is to start at each frame, summed over all the paths through a grammar."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from lipnet_visemes.devices import upload
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import Emitter, runs
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.graph import NONE, Graph


def _marked(graph: Graph, states: int) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Give the arcs that open a word states of their own. Returns the graph, and each new state's word and original."""
    opens, label = graph.word != NONE, graph.label.copy()
    pairs, place = np.unique(graph.word[opens].astype(np.int64) * states + graph.label[opens], return_inverse=True)
    label[opens] = states + place
    return graph._replace(label=label), pairs // states, pairs % states


def word_starts(
    model: Emitter, features: Sequence[np.ndarray], graph: Graph, weights: Weights, temperatures: Sequence[float]
) -> Iterator[np.ndarray]:
    """For each utterance, (temperatures, frames, words). They are the occupancies of the words' first arcs.

    Every score is divided by the grammar scale, if that is over one, and by the temperature.
    """
    marked, word, state = graph.derived(_marked, model.density.shape[1])
    device, words = model.density.device, int(graph.word.max()) + 1
    for span in runs(model, features, 3 * len(word) + len(temperatures) * words):
        batch = Batch.of(features[span], marked)
        with torch.no_grad():
            plain, transitions = model.scores(batch), model.log_transitions()
            scores = torch.cat([plain, plain[..., model.density[0, upload(state, device)]]], 2)
        density = torch.cat([model.density, plain.shape[2] + torch.arange(len(word), device=device)[None]], 1)
        starts = scores.new_zeros(len(temperatures), scores.shape[1], words)
        for out, temperature in zip(starts, temperatures, strict=True):
            factor = 1 / (max(weights.scale, 1) * temperature)
            with torch.enable_grad():
                tempered, scaled = (factor * scores).requires_grad_(), (factor * x for x in weights)
                total = forward_backward(tempered, factor * transitions, density, marked, batch.offsets, *scaled)
                out.index_add_(
                    1, upload(word, device), torch.autograd.grad(total.sum(), tempered)[0][0, :, plain.shape[2] :]
                )
        yield from np.split(starts.cpu().numpy(), batch.offsets[1:-1], axis=1)


def near(starts: np.ndarray, frames: Sequence[int]) -> np.ndarray:
    """(temperatures, len(frames), words): each word's chance of starting nearest to each of these frames."""
    if not len(frames):
        return starts[:, :0]
    edges = (np.array(frames[:-1], int) + frames[1:]) // 2 + 1 if len(frames) > 1 else []
    return np.minimum(np.add.reduceat(starts, [0, *edges], axis=1), 1)
