"""Viterbi search, with a thread for each arc, so that a node with thousands of arcs costs no more than others.

A cell of the trellis packs a float32 score above the number of its arc, so one atomic maximum keeps both the best
score and its back pointer. Zero means that no path arrives. Scores are kept just as on the CPU, and tie alike.
"""

import triton
import triton.language as tl

from lipnet_visemes.hmm.cuda.jobs import FINAL, START, Arcs, job, weigh

_LAST = tl.constexpr(2**31 - 1)


@triton.jit
def _pack(score: tl.tensor, arc: tl.tensor) -> tl.tensor:
    """Integers that sort by score, and then the earlier arc last."""
    bits = score.to(tl.int32, bitcast=True)
    return ((tl.where(bits < 0, bits ^ _LAST, bits).to(tl.int64) + _LAST + 1) << 31) + (_LAST - arc)


@triton.jit
def _score(cell: tl.tensor) -> tl.tensor:
    bits = ((cell >> 31) - _LAST - 1).to(tl.int32)
    return tl.where(bits < 0, bits ^ _LAST, bits).to(tl.float32, bitcast=True)


@triton.jit(do_not_specialize=range(1, 22))  # or each new size and alignment would compile it again
def best_paths(
    graph: Arcs,
    jobs: tl.tensor,
    scores: tl.tensor,
    scores_a_model: int,
    stride: int,
    densities: int,
    density: tl.tensor,
    states: int,
    log_transitions: tl.tensor,
    transitions: int,
    settings: tl.tensor,
    choices: int,
    first_copy: int,
    trellis: tl.tensor,
    cells: int,
    weights: tl.tensor,
    columns: tl.tensor,
    all_arcs: int,
    totals: tl.tensor,
    utterances: int,
    paths: tl.tensor,
    all_frames: int,
    TAKEN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One utterance under one model and one of the `choices` of setting. `trellis` must hold zeros."""
    first_frame, frames, first_arc, arcs, _, nodes, first_cell, scratch = job(jobs)
    tile_copy = tl.program_id(1).to(tl.int64)
    copy = first_copy + tile_copy
    model, setting = copy // choices, settings + copy % choices * 3
    row, source, target = trellis + tile_copy * cells + first_cell, graph.source + first_arc, graph.target + first_arc
    scores += model * scores_a_model + first_frame * stride
    weights += tile_copy * all_arcs + scratch
    columns += tile_copy * all_arcs + scratch
    tables = density + model * states, log_transitions + model * transitions
    weigh(graph, first_arc, arcs, tables[0], densities, tables[1], setting, weights, columns, TAKEN, BLOCK)
    shift, leader, beam = tl.zeros([], tl.float32), tl.zeros([], tl.float32), tl.load(setting + 2).to(tl.float32)
    tl.store(row + START, _pack(shift, 0))
    tl.debug_barrier()
    for _t in range(frames):
        top = tl.full([BLOCK], -1e30, tl.float32)
        for base in range(0, arcs, BLOCK):
            arc = base + tl.arange(0, BLOCK)
            real = arc < arcs
            cell = tl.load(row + tl.load(source + arc, real, 0))
            before = _score(cell) - shift
            arriving = before + tl.load(weights + arc, real) + tl.load(scores + tl.load(columns + arc, real, 0))
            live = real & (cell > 0) & (before >= leader - beam) & (arriving > -float("inf"))
            tl.atomic_max(row + nodes + tl.load(target + arc, real, 0), _pack(arriving, arc), live, "relaxed", "cta")
            top = tl.where(live, tl.maximum(top, arriving), top)
        shift, leader = leader, tl.max(top) - leader
        tl.debug_barrier()
        row += nodes
        scores += stride
    node, total = tl.full([], FINAL, tl.int32), tl.full([], -float("inf"), tl.float64)
    if tl.load(row + node) > 0:
        total = tl.zeros([], tl.float64)
        for back in range(frames):
            chosen = _LAST - (tl.load(row + node) & _LAST)
            row, scores, node = row - nodes, scores - stride, tl.load(source + chosen)
            total += tl.load(weights + chosen).to(tl.float64) + tl.load(scores + tl.load(columns + chosen))
            tl.store(paths + copy * all_frames + first_frame + frames - 1 - back, first_arc + chosen)
    tl.store(totals + copy * utterances + tl.program_id(0), total)
