"""Start or join the processes that `trainer.devices` and `trainer.num_nodes` ask for.

Lightning would start them by running the command line again, and so under `--multirun` each would begin the sweep anew.
"""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from lightning.pytorch.strategies import ParallelStrategy
from torch import multiprocessing

from lipnet_visemes import processes, progress, termination, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.training.trainer import make_trainer

Result = TypeVar("Result")

_PATIENCE = 10  # seconds
_ADDRESS = "MASTER_ADDR", "MASTER_PORT", "NODE_RANK"


def launch(options: Mapping[str, Any], job: Callable[[], Result]) -> Result | None:
    """Run `job` in the first process, with the others serving it. On other machines the result is None."""
    strategy = make_trainer(options).strategy
    if not isinstance(strategy, ParallelStrategy):
        return job()
    cluster, here = strategy.cluster_environment, len(strategy.parallel_devices or [])
    assert cluster is not None
    if cluster.creates_processes_externally:
        return _join(options, job)
    if options.get("num_nodes", 1) > 1 and not all(name in os.environ for name in _ADDRESS):
        raise InputError(f"trainer.num_nodes needs torchrun or srun on each machine, or else {', '.join(_ADDRESS)}")
    outcomes = multiprocessing.get_context("spawn").SimpleQueue()
    environment = {
        "MASTER_ADDR": cluster.main_address,
        "MASTER_PORT": str(cluster.main_port),
        threads.NEIGHBOURS: str(here),
    }
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)  # it names each process that it stops
    try:
        children = multiprocessing.spawn(_child, (environment, options, job, outcomes), here, join=False)
        with termination.cleaning_up(partial(_stop, children.processes)):
            while not children.join():
                pass
    except multiprocessing.ProcessExitedException as error:
        reported = None if outcomes.empty() else outcomes.get()
        raise reported if isinstance(reported, Exception) else InputError(str(error)) from None
    return None if outcomes.empty() else outcomes.get()


def _stop(children: Sequence[BaseProcess]) -> None:
    """Pass SIGTERM on, so that the first of them removes its unfinished run."""
    for child in children:
        child.terminate()
    for child in children:
        child.join(_PATIENCE)


def _child(
    local_rank: int, environment: dict[str, str], options: Mapping[str, Any], job: Callable[[], Any], outcomes: Any
) -> None:
    threads.end_with_parent()
    os.environ.update(environment, LOCAL_RANK=str(local_rank))
    try:
        result = _join(options, job)
    except (InputError, OSError) as error:
        outcomes.put(error)
        raise SystemExit(1) from None
    if result is not None:
        outcomes.put(result)


def _join(options: Mapping[str, Any], job: Callable[[], Result]) -> Result | None:
    trainer = make_trainer(options)
    assert isinstance(trainer.strategy, ParallelStrategy) and trainer.strategy.cluster_environment is not None
    try:
        trainer.strategy.cluster_environment.validate_settings(trainer.num_devices, trainer.num_nodes)
    except ValueError as error:
        raise InputError(f"trainer: {error}") from error
    trainer.strategy.setup_environment()
    if processes.meet():
        progress.console.quiet = True
        processes.serve()
        return None
    result = job()
    processes.dismiss()
    return result
