"""The forward-backward recursion, in float64 with its exponentials in the scores' own precision.

Posteriors are rounded to a grid on which their sums are exact, so the order of the atomic additions changes nothing.
"""

import triton
import triton.language as tl

from lipnet_visemes.hmm.cuda.jobs import FINAL, NODES, START, Arcs, job, weigh

SPARE_ROWS = 4
"""A trellis has a row before the first frame, and three through which the backward pass rotates."""

_RANKS = tl.constexpr(4)  # arcs into one node that are read together
_ARCS = tl.constexpr(256)
_GRID = tl.constexpr(2.0**18)  # adding it rounds a float64 to 6e-11
_PREFETCH = tl.constexpr(not triton.knobs.runtime.interpret)


@triton.jit
def _prefetch(row: tl.tensor, size: tl.tensor) -> None:
    """Start fetching a row that a later step will gather from. Waiting for it then would take most of the step."""
    if _PREFETCH:
        places = row + tl.minimum(tl.arange(0, NODES) * 4, size - 1)
        tl.inline_asm_elementwise("prefetch.global.L2 [$1]; mov.u32 $0, 0;", "=r,l", [places], tl.int32, False, 1)


@triton.jit
def _forward(
    graph: Arcs,
    source: tl.tensor,
    first_node: tl.tensor,
    nodes: tl.tensor,
    frames: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    scores: tl.tensor,
    stride: tl.tensor,
    alpha: tl.tensor,
) -> None:
    """Each thread sums the arcs into one node."""
    kind: tl.constexpr = scores.dtype.element_ty
    for t in range(frames):
        _prefetch(scores + tl.minimum(3, frames - 1 - t) * stride, stride)
        for base in range(0, nodes, NODES):
            node = base + tl.arange(0, NODES)
            first, degree = tl.load(graph.first + first_node + node), tl.load(graph.degree + first_node + node)
            best, total = tl.full([NODES], -1e300, tl.float64), tl.zeros([NODES], kind)
            for rank in range(0, tl.load(graph.widest + (first_node + base) // NODES), _RANKS):
                arriving, top = (), best
                for k in tl.static_range(_RANKS):
                    arc, real = first + rank + k, rank + k < degree
                    before = tl.load(alpha + tl.load(source + arc, real, 0))
                    emitted = tl.load(scores + tl.load(columns + arc, real, 0))
                    value = tl.where(real, before + tl.load(weights + arc, real) + emitted, -float("inf"))
                    arriving, top = arriving + (value,), tl.where(value > top, value, top)  # type: ignore[assignment]  # noqa: RUF005
                total *= tl.exp((best - top).to(kind))
                for k in tl.static_range(_RANKS):
                    total += tl.exp((arriving[k] - top).to(kind))
                best = top
            tl.store(alpha + nodes + node, best + tl.log(total), node < nodes)
        tl.debug_barrier()
        alpha += nodes
        scores += stride


@triton.jit
def _backward(
    source: tl.tensor,
    target: tl.tensor,
    arcs: tl.tensor,
    nodes: tl.tensor,
    frames: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    scores: tl.tensor,
    occupancy: tl.tensor,
    stride: tl.tensor,
    alpha: tl.tensor,
    arc_counts: tl.tensor,
) -> None:
    """The reverse-mode derivative of `_forward`, from the pointers' last rows. Each thread passes along one arc."""
    kind: tl.constexpr = scores.dtype.element_ty
    after, before, spare = alpha + nodes, alpha + 2 * nodes, alpha + 3 * nodes
    for t in range(frames):
        alpha, scores, occupancy = alpha - nodes, scores - stride, occupancy - stride
        ahead = tl.minimum(3, frames - 1 - t)
        _prefetch(scores - ahead * stride, stride)
        _prefetch(alpha - ahead * nodes, nodes)
        for base in range(0, arcs, _ARCS):
            arc = base + tl.arange(0, _ARCS)
            real = arc < arcs
            start, end = tl.load(source + arc, real, 0), tl.load(target + arc, real, 0)
            column = tl.load(columns + arc, real, 0)
            mass = tl.load(after + end)
            share = tl.load(alpha + start) + tl.load(weights + arc, real) + tl.load(scores + column)
            posterior = mass * tl.exp((share - tl.load(alpha + nodes + end)).to(kind)) + _GRID - _GRID
            live = real & (mass > 0) & (posterior > 0)
            tl.atomic_add(before + start, posterior, live, "relaxed", "cta")
            tl.atomic_add(arc_counts + arc, posterior, live, "relaxed", "cta")
            tl.atomic_add(occupancy + column, posterior.to(kind) + 1 - 1, live, "relaxed", "cta")
        for base in range(0, nodes, NODES):
            node = base + tl.arange(0, NODES)
            tl.store(spare + node, 0.0, node < nodes)
        tl.debug_barrier()
        after, before, spare = before, spare, after


@triton.jit(do_not_specialize=range(1, 21))  # or each new size and alignment would compile it again
def recursions(
    graph: Arcs,
    jobs: tl.tensor,
    scores: tl.tensor,
    occupancy: tl.tensor,
    scores_a_model: int,
    stride: int,
    densities: int,
    density: tl.tensor,
    states: int,
    log_transitions: tl.tensor,
    transitions: int,
    setting: tl.tensor,
    trellis: tl.tensor,
    cells: int,
    weights: tl.tensor,
    columns: tl.tensor,
    all_arcs: int,
    members: tl.tensor | None,
    totals: tl.tensor,
    counts: tl.tensor,
    utterances: int,
    TAKEN: tl.constexpr,
    POOLED: tl.constexpr,
) -> None:
    """One (utterance, model). Fills `totals`, and adds to `occupancy`, laid out like `scores`, and to `counts`.

    `counts` is (models, transitions) if `POOLED`, and otherwise (models, utterances, transitions).
    """
    model = tl.program_id(1).to(tl.int64)
    place = model * utterances + tl.program_id(0)
    if members is not None:  # noqa: SIM102
        if tl.load(members + place) == 0:
            tl.store(totals + place, -float("inf"))
            return
    first_frame, frames, first_arc, arcs, first_node, nodes, first_cell, scratch = job(jobs)
    alpha, offset = trellis + model * cells + first_cell, model * scores_a_model + first_frame * stride
    weights += 2 * model * all_arcs + scratch
    columns += model * all_arcs + scratch
    arc_counts, last = weights + all_arcs, alpha + frames * nodes
    tables = density + model * states, log_transitions + model * transitions
    weigh(graph, first_arc, arcs, tables[0], densities, tables[1], setting, weights, columns, TAKEN, NODES)
    for base in range(0, tl.maximum(nodes, arcs), NODES):
        n = base + tl.arange(0, NODES)
        tl.store(alpha + n, tl.where(n == START, 0.0, -float("inf")), n < nodes)
        tl.store(last + nodes + n, tl.where(n == FINAL, 1.0, 0.0), n < nodes)
        tl.store(last + 2 * nodes + n, 0.0, n < nodes)
        tl.store(arc_counts + n, 0.0, n < arcs)
    tl.debug_barrier()
    source, target = graph.source + first_arc, graph.target + first_arc
    _forward(graph, source, first_node, nodes, frames, weights, columns, scores + offset, stride, alpha)
    total = tl.load(last + FINAL)
    tl.store(totals + place, total)
    if total > -float("inf"):
        offset += frames.to(tl.int64) * stride
        ends = scores + offset, occupancy + offset
        _backward(source, target, arcs, nodes, frames, weights, columns, ends[0], ends[1], stride, last, arc_counts)
        counts += (model if POOLED else place) * transitions
        for base in range(0, arcs, NODES):
            n = base + tl.arange(0, NODES)
            count = tl.load(arc_counts + n, n < arcs, 0.0)
            for k in tl.static_range(TAKEN):
                taken = tl.load(graph.transitions + (first_arc + n) * TAKEN + k, count > 0, -1)
                tl.atomic_add(counts + taken, count, taken >= 0, "relaxed")
