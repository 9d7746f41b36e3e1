"""Compile the kernels to machine code, just as they are launched, for a GPU that need not be there.

Usage: compile_kernels.py CAPABILITY
"""

import re
import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from builders import random_batch, random_hmm
from triton.backends.compiler import GPUTarget

from lipnet_visemes.hmm.cuda import launch
from lipnet_visemes.hmm.kernels import Search


def compile_only(kernel, *arguments, warmup, _run=triton.JITFunction.run, **options):
    built = _run(kernel, *arguments, warmup=True, **options)
    assert built.asm["cubin"]
    print(built.name, re.search(r"\.target (sm_\d+)", built.asm["ptx"])[1])


if __name__ == "__main__":
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target)
    )
    triton.JITFunction.run = compile_only
    hmm, compiler = random_hmm(0, dimensions=177)
    batch = random_batch(0, compiler, dimensions=177)
    scores = launch.score(hmm.mixtures(), batch.frames)
    search = Search.of(scores.shape, hmm.log_transitions(), hmm.density, batch.graph, batch.offsets)
    launch.accumulate(hmm.mixtures(), batch.frames, search, batch.membership(1))
    launch.posteriors(scores, search, 1.0, 0.0)
    launch.posteriors(scores.double(), search, 1.0, 0.0)
    launch.best_paths(scores, search, np.array([[1, 0, torch.inf]]))
