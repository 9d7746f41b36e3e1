"""Graphs as k2 wants them. Nothing here needs k2 itself."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipnet_visemes.hmm.kernels import CLOSED
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.graph import FINAL, Graph


def arc_tables(
    graph: Graph, log_transitions: Tensor, density: Tensor, weights: Weights
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """One model's view of each acceptor: sorted rows of source, target, label, 0, word and arc, and their scores.

    Label n + 1 reads density n, since 0 is epsilon, and words count from one too. All three are -1 on the arc that k2
    needs into its own final state. The scores are differentiable in the transitions.
    """
    taken = functional.pad(log_transitions.cpu().double(), (0, 1))[torch.from_numpy(graph.transitions).long()].sum(1)
    scores = taken + torch.from_numpy(weights.scale * graph.lm.astype(float) + weights.penalty * graph.penalties)
    label = density.cpu().numpy()[graph.label] + 1
    for (start, stop), nodes in zip(pairwise(graph.first_arc.tolist()), graph.nodes.tolist(), strict=True):
        arcs = start + np.flatnonzero(scores[start:stop].detach() > CLOSED)
        columns = graph.source[arcs], graph.target[arcs], label[arcs], 0 * arcs, graph.word[arcs] + 1, arcs
        table = np.vstack([np.column_stack(columns), [FINAL, nodes, -1, 0, -1, -1]]).astype(np.int32)
        order = np.argsort(table[:, 0], kind="stable")
        yield table[order], functional.pad(scores[arcs], (0, 1))[order].float()


def format_acceptor(graph: Graph, log_transitions: Tensor, density: Tensor, weights: Weights) -> str:
    """The text that `k2.Fsa.from_str(text, acceptor=False)` reads."""
    ((table, scores),) = arc_tables(graph, log_transitions, density, weights)
    rows = zip(table.tolist(), scores.tolist(), strict=True)
    return (
        "".join(f"{a} {b} {label} {word} {score:.9g}\n" for (a, b, label, _, word, _), score in rows)
        + f"{graph.nodes[0]}\n"
    )
