"""Lay the arrays out for the Triton kernels and launch those, tile by tile. `cpu.launch` documents the results."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from triton import cdiv, next_power_of_2

from lipnet_visemes.devices import upload
from lipnet_visemes.hmm.cuda import emissions, viterbi
from lipnet_visemes.hmm.cuda.forward_backward import SPARE_ROWS, recursions
from lipnet_visemes.hmm.cuda.jobs import Tile, arcs_on, tiles
from lipnet_visemes.hmm.kernels import Mixtures, Search

Result = TypeVar("Result")

_SCORED, _DENSITIES, _SCORE_WARPS = 512, 16, 4  # frames and densities that a program scores
_SUMMED, _SCANNED, _WIDEST, _A_WARP = 8, 128, 256, 64  # frames, densities and dimensions whose moments it adds
_MOST_ARCS = 2048  # that Viterbi follows at once


def _on_its_gpu(function: Callable[..., Result]) -> Callable[..., Result]:
    """Triton launches on the current GPU, which need not be the one that holds the first tensor."""

    @wraps(function)
    def run(*arguments: Any) -> Result:
        with torch.cuda.device_of(next(x for x in arguments if isinstance(x, Tensor))):
            return function(*arguments)

    return run


class _Tables(NamedTuple):
    """`Mixtures` with the density as the last axis, padded to whole blocks."""

    affine: Tensor
    constant: Tensor
    live: Tensor

    @classmethod
    def of(cls, mixtures: Mixtures) -> "_Tables":
        _, densities, components = mixtures.in_use.shape
        numbers = torch.arange(1, components + 1, dtype=torch.int32, device=mixtures.in_use.device)
        affine = torch.stack([mixtures.scale, mixtures.shift], -1).view(torch.int64)[..., 0]
        tables, padding = [affine, mixtures.constant, (mixtures.in_use * numbers).amax(2)], -densities % _DENSITIES
        return cls(*(functional.pad(table.movedim(1, -1), (0, padding)).contiguous() for table in tables))


def _columns(frames: Tensor) -> Tensor:
    columns = frames.new_empty(frames.shape[1], cdiv(len(frames), _SCORED) * _SCORED, dtype=torch.float32)
    columns[:, : len(frames)], columns[:, len(frames) :] = frames.T, 0
    return columns


def _score(tables: _Tables, columns: Tensor, keep_parts: bool) -> tuple[Tensor, Tensor | None]:
    (models, components, dimensions, stride), length = tables.affine.shape, columns.shape[1]
    scores = columns.new_empty(models, length, stride)
    parts = columns.new_empty(models, components, length, stride) if keep_parts else None
    grid, sizes = (length // _SCORED * stride // _DENSITIES, models), (length, stride, components, dimensions)
    emissions.score[grid](columns, *tables, scores, parts, *sizes, _SCORED, _DENSITIES, num_warps=_SCORE_WARPS)
    return scores, parts


@_on_its_gpu
def score(mixtures: Mixtures, frames: Tensor) -> Tensor:
    return _score(_Tables.of(mixtures), _columns(frames), False)[0][:, : len(frames), : mixtures.in_use.shape[1]]


def _moved(search: Search, device: torch.device) -> Search:
    return search._replace(
        density=upload(search.density, device), log_transitions=upload(search.log_transitions, device)
    )


def _recurse(
    tile: Tile,
    search: Search,
    setting: Tensor,
    scores: Tensor,
    occupancy: Tensor,
    members: Tensor | None,
    totals: Tensor,
    counts: Tensor,
) -> None:
    """`scores` and `occupancy` are the tile's own. The rest are whole."""
    graph, part = search.graph, (tile.copies, tile.utterances)
    recursions[tile.grid](
        graph.derived(arcs_on, scores.device),
        tile.jobs,
        *(scores, occupancy, scores.stride(0), scores.stride(1), scores.shape[2]),
        *(search.density[tile.copies], search.density.shape[1]),
        *(search.log_transitions[tile.copies], search.log_transitions.shape[1], setting),
        *(tile.scratch(tile.cells, torch.float64), tile.cells),
        *(tile.scratch(2 * tile.arcs, torch.float64), tile.scratch(tile.arcs, torch.int32), tile.arcs),
        *(None if members is None else members[part], totals[part], counts[part[: counts.ndim - 1]], totals.shape[1]),
        TAKEN=graph.transitions.shape[1],
        POOLED=counts.ndim == 2,
    )


@_on_its_gpu
def posteriors(scores: Tensor, search: Search, scale: float, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
    scores, search = scores.detach().contiguous(), _moved(search, scores.device)
    occupancy, setting = torch.zeros_like(scores), upload(np.array([scale, penalty]), scores.device)
    totals = setting.new_empty(len(scores), len(search.offsets) - 1)
    counts = setting.new_zeros(*totals.shape, search.log_transitions.shape[1])
    for tile in tiles(search, len(scores), scores.device, SPARE_ROWS):
        part = tile.copies, tile.frames
        _recurse(tile, search, setting, scores[part], occupancy[part], None, totals, counts)
    return totals, occupancy, counts


@_on_its_gpu
def accumulate(
    mixtures: Mixtures, frames: Tensor, search: Search, members: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    (models, densities, components, dimensions), device = mixtures.scale.shape, frames.device
    frames, tables, wanted = frames.float().contiguous(), _Tables.of(mixtures), upload(members, device)
    setting, stride = upload(np.array([1.0, 0.0]), device), tables.live.shape[1]
    totals, counts = setting.new_empty(members.shape), setting.new_zeros(search.log_transitions.shape)
    moments = setting.new_zeros(models, densities * components, 2 * dimensions + 1)
    width = min(next_power_of_2(dimensions + 1), _WIDEST)
    for tile in tiles(search, models, device, SPARE_ROWS, 4 * stride * (components + 2)):
        x, tile_tables = frames[tile.frames], _Tables(*(table[tile.copies] for table in tables))
        if tile.copies.start == 0:
            columns = _columns(x)
        scores, parts = _score(tile_tables, columns, True)
        occupancy = torch.zeros_like(scores)
        _recurse(tile, search, setting, scores, occupancy, wanted, totals, counts)
        emissions.add_moments[cdiv(len(x), _SUMMED), len(scores), cdiv(dimensions + 1, width)](
            *(x, occupancy, scores, parts, tile_tables.live, moments[tile.copies]),
            *(len(x), scores.shape[1], stride, densities, components, dimensions, _SUMMED, _SCANNED, width),
            num_warps=max(width // _A_WARP, 1),
        )
    return totals, moments.flatten(0, 1), counts


@_on_its_gpu
def best_paths(scores: Tensor, search: Search, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (models, frames, densities), device, graph = scores.shape, scores.device, search.graph
    scores, search, choices = scores.detach().float(), _moved(search, device), upload(settings, device)
    scores = scores if scores.stride(2) == 1 else scores.contiguous()
    totals = choices.new_empty(models, len(settings), len(search.offsets) - 1)
    paths = scores.new_empty(models, len(settings), frames, dtype=torch.int32)
    block = min(max(next_power_of_2(int(np.diff(graph.first_arc).max())), 256), _MOST_ARCS)
    for tile in tiles(search, models * len(settings), device, 1):
        viterbi.best_paths[tile.grid](
            graph.derived(arcs_on, device),
            tile.jobs,
            *(scores[:, tile.frames], scores.stride(0), scores.stride(1), densities),
            *(search.density, search.density.shape[1], search.log_transitions, search.log_transitions.shape[1]),
            *(choices, len(settings), tile.copies.start, tile.scratch(tile.cells, torch.int64).zero_(), tile.cells),
            *(tile.scratch(tile.arcs, torch.float32), tile.scratch(tile.arcs, torch.int32), tile.arcs),
            *(totals[..., tile.utterances], totals.shape[2], paths[..., tile.frames], frames),
            TAKEN=graph.transitions.shape[1],
            BLOCK=block,
            num_warps=max(block // 128, 4),
        )
    return totals.cpu().numpy(), paths.cpu().numpy()
