"""Run the study's jobs: here, in a process for each device, or through Submitit. A failure spares the other jobs."""

import multiprocessing
import os
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lipnet_visemes import progress, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.experiments.study.jobs import Method, Result
from lipnet_visemes.store.cache import Cache
from lipnet_visemes.store.trees import flatten, unflatten
from lipnet_visemes.training.trainer import make_trainer

_SLURM = {"job_name": "lipnet-visemes", "time": 240, "cpus_per_task": 2}  # the time is in minutes
_KIND = "jobs"


class Job(NamedTuple):
    key: str  # of everything that the result depends on
    work: Callable[..., Result]  # takes the method first
    arguments: Callable[[], tuple[Any, ...]]  # the rest, which are large, so are made when wanted


def _run(finished: Cache, key: str, work: Callable[..., Result], method: Method, *arguments: Any) -> None:
    with threads.shared():
        finished.put(_KIND, key, flatten(work(method.for_job(key), *arguments)))


def _start_worker(neighbours: int) -> None:
    os.environ[threads.NEIGHBOURS] = str(neighbours)
    threads.end_with_parent()


def methods_by_device(method: Method, on_slurm: bool) -> list[Method]:
    trainer = make_trainer(method.estimator.trainer)
    if trainer.num_nodes > 1 or (on_slurm and trainer.num_devices > 1):
        raise InputError("each of the study's jobs has one device; trainer.devices or study.slurm runs several at once")
    on_gpus = trainer.strategy.root_device.type == "cuda" and not on_slurm
    return [method.with_trainer(devices=[n] if on_gpus else 1, enable_progress_bar=False) for n in trainer.device_ids]


@dataclass
class Workers:
    """Results are kept in `finished`, where a second try finds them. `failures` has the cause of each that is not."""

    methods: list[Method]
    slurm: Mapping[str, Any] | None
    finished: Cache
    failures: dict[str, str] = field(default_factory=dict)
    resumed: int = 0  # how many jobs had finished before
    _pools: dict[int, ProcessPoolExecutor] = field(default_factory=dict)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    def __call__(self, title: str, jobs: dict[str, Job]) -> dict[str, Result]:
        """The results of the jobs that gave one, by speaker."""
        waiting = {name: job for name, job in jobs.items() if self.finished.get(_KIND, job.key) is None}
        self.resumed += len(jobs) - len(waiting)
        causes = self._on_slurm(waiting) if self.slurm is not None else self._on_this_machine(waiting)
        for name, cause in progress.track(causes, title, len(waiting)):
            if cause:
                self.failures[f"{title} of {name}"] = cause
                progress.say(f"{title} of {name}: failed: {cause}")
        results = {name: self.finished.get(_KIND, job.key) for name, job in jobs.items()}
        return {name: unflatten(arrays) for name, arrays in results.items() if arrays}

    def _on_this_machine(self, jobs: dict[str, Job]) -> Iterator[tuple[str, str | None]]:
        """Each device has a pool of one process, since a process that dies breaks its whole pool."""
        free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for device in range(count := len(self.methods)):
            free.put(device)
        encoding = threading.Lock()

        def attempt(job: Job) -> str | None:
            device = free.get()
            try:
                with encoding:
                    call: tuple[Any, ...] = self.finished, job.key, job.work, self.methods[device], *job.arguments()
                if count == 1:
                    _run(*call)
                    return None
                if device not in self._pools:
                    context = multiprocessing.get_context("spawn")
                    self._pools[device] = ProcessPoolExecutor(1, context, _start_worker, (count,))
                self._pools[device].submit(_run, *call).result()
                return None
            except BrokenExecutor:
                self._pools.pop(device).shutdown()
                return "its process was killed, perhaps for lack of memory"
            except Exception as error:  # whatever it is, the other speakers go on, and the report names it
                first_line = str(error).strip().partition("\n")[0]
                return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"
            finally:
                free.put(device)

        with ThreadPoolExecutor(count) as feeders:
            yield from zip(jobs, (map if count == 1 else feeders.map)(attempt, jobs.values()), strict=True)

    def _on_slurm(self, jobs: dict[str, Job]) -> Iterator[tuple[str, str | None]]:
        import submitit

        try:
            cluster = submitit.SlurmExecutor(self.finished.folder / "slurm")
            cluster.update_parameters(**_SLURM | dict(self.slurm or {}))
            calls = ((name, (job.key, job.work, self.methods[0], *job.arguments())) for name, job in jobs.items())
            sent = {cluster.submit(_run, self.finished, *call): name for name, call in calls}
        except (RuntimeError, ValueError) as error:
            raise InputError(f"study.slurm: {error}") from error
        for done in submitit.helpers.as_completed(list(sent), poll_frequency=1):
            yield sent[done], None if done.exception() is None else f"see Slurm's log {done.paths.stderr}"
