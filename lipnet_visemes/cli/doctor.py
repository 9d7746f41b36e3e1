"""`lipnet-visemes doctor`: what this environment can run."""

import platform
from importlib import import_module

import torch

from lipnet_visemes import __version__, devices, gpu_check, threads
from lipnet_visemes.hmm.decoders import choose_decoder, k2_advice, k2_problem
from lipnet_visemes.libraries import is_installed


def _gpu(number: int) -> str:
    gpu = torch.cuda.get_device_properties(number)
    about = f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, sm_{gpu.major}{gpu.minor}"
    if not devices.usable_gpus():
        return about
    is_first = gpu.name not in map(torch.cuda.get_device_name, range(number))
    return f"{about}; kernels: {gpu_check.outcome(torch.device('cuda', number), again=is_first)}"


def _k2() -> str:
    k2 = import_module("k2")
    return f"{k2.__dev_version__}, {'with' if k2.with_cuda else 'without'} CUDA"


def doctor(_: object) -> None:
    gpus, problem = range(torch.cuda.device_count() if torch.cuda.is_available() else 0), k2_problem()
    facts = {
        "lipnet-visemes": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": f"{torch.__version__}, {threads.count()} threads",
        "CUDA": torch.version.cuda or "none: this torch is built for the CPU",
        "Triton": import_module("triton").__version__ if is_installed("triton") else "not installed, so no GPU is used",
        **({f"GPU {n}": _gpu(n) for n in gpus} or {"GPUs": "none found"}),
        "k2": problem or _k2(),
        "Default device": devices.choose(),
        "Default decoder": choose_decoder("auto"),
    }
    print(*(f"{name:<17}{fact}" for name, fact in facts.items()), *(["", k2_advice()] if problem else []), sep="\n")
