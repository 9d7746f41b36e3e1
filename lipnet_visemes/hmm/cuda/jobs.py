"""Graphs on the device, and work cut into tiles that fit its memory. One program runs one utterance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from lipnet_visemes import devices
from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.batch import spans
from lipnet_visemes.language import graph as graphs

NODES = tl.constexpr(128)
"""Nodes that a program of the forward recursion fills at once."""

START, FINAL, _CLOSED = tl.constexpr(graphs.START), tl.constexpr(graphs.FINAL), tl.constexpr(kernels.CLOSED)
_COLUMNS = tl.constexpr(8)
_MOST_COPIES = 65_535  # the limit on a grid's second axis


class Arcs(NamedTuple):
    """A `Graph`'s arrays, and the arcs that enter each node. Each acceptor's nodes are padded to whole blocks."""

    source: Tensor
    target: Tensor
    label: Tensor
    lm: Tensor
    penalties: Tensor
    transitions: Tensor
    first: Tensor  # (nodes,): counted from the acceptor's first arc
    degree: Tensor  # (nodes,)
    widest: Tensor  # (blocks,): the largest degree


def _first_nodes(graph: graphs.Graph) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(-(-graph.nodes // NODES.value) * NODES.value)])


def arcs_on(graph: graphs.Graph, device: torch.device) -> Arcs:
    first_node = graph.derived(_first_nodes)
    degree = np.bincount(graph.target + first_node[:-1].repeat(np.diff(graph.first_arc)), minlength=first_node[-1])
    first = np.cumsum(degree) - degree - graph.first_arc[:-1].repeat(np.diff(first_node))
    widest = degree.reshape(-1, NODES.value).max(1)
    arrays = (
        graph.source,
        graph.target,
        graph.label,
        graph.lm,
        graph.penalties,
        graph.transitions,
        first,
        degree,
        widest,
    )
    return Arcs(*(devices.upload(x.astype(np.float32 if x is graph.lm else np.int32), device) for x in arrays))


class Tile(NamedTuple):
    """Some utterances under some copies of the search. A copy is a model, or a model with a setting."""

    copies: slice
    utterances: slice
    frames: slice
    jobs: Tensor  # (utterances, _COLUMNS) int64, as `job` reads it
    cells: int  # of one copy's trellises
    arcs: int  # of one copy's acceptors

    @property
    def grid(self) -> tuple[int, int]:
        return len(self.jobs), self.copies.stop - self.copies.start

    def scratch(self, size: int, dtype: torch.dtype) -> Tensor:
        return torch.empty(self.grid[1], size, dtype=dtype, device=self.jobs.device)


def tiles(
    search: kernels.Search, copies: int, device: torch.device, spare_rows: int, bytes_a_frame: int = 0
) -> Iterator[Tile]:
    """A trellis has eight bytes for each node of each frame, and of `spare_rows` more."""
    graph, room = search.graph, devices.tile_bytes(device)
    jobs = np.empty((_COLUMNS.value, len(search.offsets) - 1), np.int64)
    jobs[0], jobs[1] = search.offsets[:-1], search.lengths
    jobs[2], jobs[3] = graph.first_arc[:-1], np.diff(graph.first_arc)
    jobs[4], jobs[5] = graph.derived(_first_nodes)[:-1], graph.nodes
    jobs[6], jobs[7] = (jobs[1] + spare_rows) * jobs[5], jobs[3]
    sizes = 8 * jobs[6] + 20 * jobs[7] + bytes_a_frame * jobs[1]
    for span in spans(sizes, room):
        tile_jobs = jobs[:, span]
        frames = slice(int(search.offsets[span.start]), int(search.offsets[span.stop]))
        ends = tile_jobs[6:].cumsum(1)
        tile_jobs[0], tile_jobs[6:] = tile_jobs[0] - frames.start, ends - tile_jobs[6:]
        table = devices.upload(tile_jobs.T, device)
        step = min(max(room // int(sizes[span].sum()), 1), _MOST_COPIES)
        for start in range(0, copies, step):
            yield Tile(slice(start, min(start + step, copies)), span, frames, table, *ends[:, -1].tolist())


@triton.jit
def job(jobs: tl.tensor) -> tuple[tl.tensor, ...]:
    """The first frame, frames, first arc, arcs, first node and nodes, and where the trellis and the scratch start."""
    row = jobs + tl.program_id(0) * _COLUMNS
    frames, arcs, nodes = tl.load(row + 1).to(tl.int32), tl.load(row + 3).to(tl.int32), tl.load(row + 5).to(tl.int32)
    return tl.load(row), frames, tl.load(row + 2), arcs, tl.load(row + 4), nodes, tl.load(row + 6), tl.load(row + 7)


@triton.jit
def weigh(
    graph: Arcs,
    first_arc: tl.tensor,
    arcs: tl.tensor,
    density: tl.tensor,
    densities: tl.tensor,
    log_transitions: tl.tensor,
    setting: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    TAKEN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fill in each arc's weight, and the column of the scores that it reads."""
    for base in range(0, arcs, BLOCK):
        n = base + tl.arange(0, BLOCK)
        arc, real = first_arc + n, n < arcs
        weight = tl.load(setting) * tl.load(graph.lm + arc, real) + tl.load(setting + 1) * tl.load(
            graph.penalties + arc, real
        )
        for k in tl.static_range(TAKEN):
            taken = tl.load(graph.transitions + arc * TAKEN + k, real, -1)
            weight += tl.load(log_transitions + taken, taken >= 0, 0.0)
        tl.store(weights + n, tl.where(weight < _CLOSED, -float("inf"), weight), real)
        column = tl.load(density + tl.load(graph.label + arc, real, 0))
        tl.store(columns + n, tl.maximum(tl.minimum(column, densities - 1), 0), real)
