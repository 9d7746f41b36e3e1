"""Gaussian mixture scores and moments. They use no matrix unit, so TF32 never comes into them."""

import triton
import triton.language as tl

from lipnet_visemes.hmm import kernels

_SMALLEST = tl.constexpr(kernels.SMALLEST_POSTERIOR)


@triton.jit(do_not_specialize=["live", "components", "dimensions"])
def score(
    columns: tl.tensor,
    affine: tl.tensor,
    constant: tl.tensor,
    live: tl.tensor,
    scores: tl.tensor,
    parts: tl.tensor | None,
    length: int,
    stride: int,
    components: int,
    dimensions: int,
    FRAMES: tl.constexpr,
    DENSITIES: tl.constexpr,
) -> None:
    """One block of frames and densities of one model. `length` and `stride` are multiples of the block.

    Reads the frames as `columns` (dimensions, length), `affine` (models, components, dimensions, stride), which packs
    a scale and a shift into one load, `constant` (models, components, stride), and `live` (models, stride), the
    components up to the last in use.
    Fills `scores` (models, length, stride) and `parts` (models, components, length, stride), its terms.
    """
    blocks, model = stride // DENSITIES, tl.program_id(1).to(tl.int64)
    frame = tl.program_id(0) // blocks * FRAMES + tl.arange(0, FRAMES)[:, None]
    density = tl.program_id(0) % blocks * DENSITIES + tl.arange(0, DENSITIES)[None, :]
    place = frame.to(tl.int64) * stride + density
    total = tl.full([FRAMES, DENSITIES], -3e38, tl.float32)
    for k in range(tl.max(tl.load(live + model * stride + density))):
        table = model * components + k
        x, at = columns, table * dimensions * stride
        distance = tl.zeros([FRAMES, DENSITIES], tl.float32)
        for _i in tl.range(dimensions, loop_unroll_factor=2):
            pair = tl.load(affine + at + density)
            scale, shift = pair.to(tl.int32), (pair >> 32).to(tl.int32)
            z = tl.load(x + frame) * scale.to(tl.float32, bitcast=True) + shift.to(tl.float32, bitcast=True)
            distance += z * z
            x, at = x + length, at + stride
        part = tl.load(constant + table * stride + density) - distance
        if parts is not None:
            tl.store(parts + table * length * stride + place, part)
        total = tl.maximum(total, part) + tl.log(1 + tl.exp(-tl.abs(total - part)))
    tl.store(scores + model * length * stride + place, total)


@triton.jit(do_not_specialize=["frames", "live", "moments", "count", "densities", "components", "dimensions"])
def add_moments(
    frames: tl.tensor,
    occupancy: tl.tensor,
    scores: tl.tensor,
    parts: tl.tensor,
    live: tl.tensor,
    moments: tl.tensor,
    count: int,
    length: int,
    stride: int,
    densities: int,
    components: int,
    dimensions: int,
    FRAMES: tl.constexpr,
    DENSITIES: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """Add a few of the `count` frames, and `WIDTH` of their dimensions, to the few Gaussians that own them."""
    model = tl.program_id(1).to(tl.int64)
    start, frame = tl.program_id(0).to(tl.int64) * FRAMES, tl.arange(0, FRAMES)[:, None]
    i = tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(
        frames + (start + frame) * dimensions + i[None, :], (start + frame < count) & (i[None, :] < dimensions), 1.0
    ).to(tl.float64)
    row, step = (model * length + start) * stride, frame * stride
    for base in range(0, stride, DENSITIES):
        block = base + tl.arange(0, DENSITIES)
        waiting = tl.where(
            tl.max(tl.load(occupancy + row + step + block[None, :], block[None, :] < stride, 0.0), 0) > _SMALLEST,
            block,
            stride,
        )
        density = tl.min(waiting)
        while density < stride:
            mass, whole = tl.load(occupancy + row + density + step), tl.load(scores + row + density + step)
            for k in range(tl.load(live + model * stride + density)):
                part = tl.load(parts + ((model * components + k) * length + start) * stride + density + step)
                posterior = mass * tl.exp(part - whole)
                if tl.max(posterior) > _SMALLEST:
                    weighted = tl.where(posterior > _SMALLEST, posterior, 0.0).to(tl.float64) * x
                    sums = moments + ((model * densities + density) * components + k) * (2 * dimensions + 1)
                    # One more dimension, of ones, gives the occupancy.
                    tl.atomic_add(sums + i, tl.sum(weighted, 0), i < dimensions, "relaxed")
                    tl.atomic_add(sums + dimensions + i, tl.sum(weighted * x, 0), i <= dimensions, "relaxed")
            density = tl.min(tl.where(waiting > density, waiting, stride))
