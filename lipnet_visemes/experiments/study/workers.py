"""Run the study's jobs, on one device each or on Slurm. Finished jobs are kept, and a failure spares the rest."""

import multiprocessing
import os
import queue
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from lipnet_visemes import progress, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments.study.jobs import Method
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.files import Arrays
from lipnet_visemes.training.fit import make_trainer

_SLURM = {"job_name": "lipnet-visemes", "time": 240, "cpus_per_task": 2}  # the time is in minutes
_KIND = "jobs"


class Job(NamedTuple):
    key: str  # of everything that the result depends on
    work: Callable[..., Arrays]  # takes the method first
    arguments: Callable[[], tuple[Any, ...]]  # the rest, which are large, so are made when wanted


def _run(kept: Cache, key: str, work: Callable[..., Arrays], *arguments: Any) -> None:
    with threads.shared():
        kept.put(_KIND, key, work(*arguments))


def _start_worker(neighbours: int) -> None:
    os.environ[threads.NEIGHBOURS] = str(neighbours)
    threads.end_with_parent()


def _cause(error: BaseException) -> str:
    if isinstance(error, BrokenProcessPool):
        return "its process was killed, perhaps for lack of memory"
    lines = str(error).strip().splitlines() or [""]
    return lines[0] if isinstance(error, InputError) else f"{type(error).__name__}: {lines[0]}"


class Workers:
    """`failures` gathers the cause for each job that gave no result."""

    def __init__(self, method: Method, slurm: Mapping[str, Any] | None, kept: Cache) -> None:
        trainer = make_trainer(method.trainer)
        if trainer.num_nodes > 1 or (slurm is not None and trainer.num_devices > 1):
            raise InputError(
                "each of the study's jobs has one device; trainer.devices or study.slurm runs several at once"
            )
        on_gpus = trainer.strategy.root_device.type == "cuda" and slurm is None
        self._methods = [method.on([number] if on_gpus else 1) for number in trainer.device_ids]
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._kept, self.failures, self.resumed = kept, dict[str, str](), 0
        self._cluster = None if slurm is None else self._connect(slurm)

    def _connect(self, parameters: Mapping[str, Any]) -> Any:
        import submitit

        try:
            cluster = submitit.SlurmExecutor(self._kept.folder / "slurm")
            cluster.update_parameters(**_SLURM | dict(parameters))
        except (RuntimeError, ValueError) as error:
            raise InputError(f"study.slurm: {error}") from error
        return cluster

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    def __call__(self, title: str, jobs: dict[str, Job]) -> dict[str, Arrays]:
        """The results of the jobs that gave one, by speaker."""
        waiting = {name: job for name, job in jobs.items() if self._kept.get(_KIND, job.key) is None}
        self.resumed += len(jobs) - len(waiting)
        run = self._on_slurm if self._cluster else self._side_by_side if len(self._methods) > 1 else self._in_turn
        for name, cause in progress.track(run(waiting), title, len(waiting)):
            if cause:
                self.failures[f"{title} of {name}"] = cause
                progress.say(f"{title} of {name}: failed: {cause}")
        return {name: found for name, job in jobs.items() if (found := self._kept.get(_KIND, job.key)) is not None}

    def _call(self, job: Job, slot: int = 0) -> tuple[Any, ...]:
        return self._kept, job.key, job.work, self._methods[slot], *job.arguments()

    def _in_turn(self, jobs: dict[str, Job]) -> Iterator[tuple[str, str | None]]:
        for name, job in jobs.items():
            try:
                _run(*self._call(job))
            except Exception as error:  # whatever it is, the other speakers go on, and the report names it
                yield name, _cause(error)
            else:
                yield name, None

    def _side_by_side(self, jobs: dict[str, Job]) -> Iterator[tuple[str, str | None]]:
        """Each device has a pool of one process to itself, since a process that dies breaks its whole pool."""
        free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots := len(self._methods)):
            free.put(slot)

        def attempt(job: Job) -> str | None:
            if (slot := free.get()) not in self._pools:
                self._pools[slot] = ProcessPoolExecutor(
                    1, multiprocessing.get_context("spawn"), _start_worker, (slots,)
                )
            try:
                self._pools[slot].submit(_run, *self._call(job, slot)).result()
            except Exception as error:
                self._pools.pop(slot).shutdown()
                return _cause(error)
            finally:
                free.put(slot)
            return None

        with ThreadPoolExecutor(slots) as feeders:
            yield from zip(jobs, feeders.map(attempt, jobs.values()), strict=True)

    def _on_slurm(self, jobs: dict[str, Job]) -> Iterator[tuple[str, str | None]]:
        import submitit

        try:
            sent = {self._cluster.submit(_run, *self._call(job)): name for name, job in jobs.items()}  # type: ignore[union-attr]
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"study.slurm: Slurm refused a job: {error}") from error
        for done in submitit.helpers.as_completed(list(sent), poll_frequency=1):
            yield sent[done], None if done.exception() is None else f"see Slurm's log {done.paths.stderr}"
