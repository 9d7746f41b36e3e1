"""What `--multirun` adds to a job: a GPU of its own, a record that outlasts its failure, and a merged report."""

import itertools
import math
import sys
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from lipnet_visemes.errors import InputError, plain_errors
from lipnet_visemes.store.places import shareable_settings
from lipnet_visemes.store.sweep import SweepJob, check_free_for_report


def _gpus() -> int:
    from lipnet_visemes import devices

    return devices.usable_gpus()


OmegaConf.register_new_resolver("gpus", lambda: max(_gpus(), 1), replace=True)


@cache
def lease(folder: Path) -> tuple[int, FileLock]:
    """The lowest number that no other living process has taken in this folder. It is kept until this one ends."""
    for number in itertools.count():
        lock = FileLock(folder / f"{number}.lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            continue
        return number, lock
    raise AssertionError


def _take_a_gpu(trainer: DictConfig, folder: Path) -> None:
    """Joblib runs jobs side by side, and each would otherwise take the first GPU."""
    if trainer.get("devices", 1) != 1:
        raise InputError("this launcher runs one job on each GPU; drop trainer.devices, or drop hydra/launcher")
    if _gpus() and trainer.get("accelerator") != "cpu":
        trainer.devices = [lease(folder)[0] % _gpus()]


def job(config: DictConfig, run: Callable[[DictConfig, Path], Path | None]) -> float:
    """Returns the validation word error of the best system, for a sweeper to minimise. A failure stops no other job."""
    from lipnet_visemes import processes
    from lipnet_visemes.store.cache import digest
    from lipnet_visemes.store.run import Run
    from lipnet_visemes.store.tables import word_errors

    hydra = HydraConfig.get()
    records = Path(hydra.runtime.output_dir)
    overrides = " ".join(override for override in hydra.overrides.task if "runs_in_sweep" not in override)
    SweepJob(overrides).save(records, name := digest(overrides)[:12])
    try:
        if "joblib" in hydra.launcher._target_:
            _take_a_gpu(config.trainer, records)
        folder = run(config, records.parent if OmegaConf.select(config, "runs_in_sweep") else Path("runs"))
    except Exception as error:
        plain = isinstance(error, InputError | OSError)
        print(f"error: {overrides}: {error}" if plain else traceback.format_exc(), file=sys.stderr)
        if processes.rank() == 0:  # of a job that several processes share
            SweepJob(overrides, None, str(error) if plain else repr(error)).save(records, name)
        return math.inf
    if folder is None:
        return math.inf
    SweepJob(overrides, folder, None).save(records, name)
    return min(word_errors(Run(folder).frame("validation.csv"), "map")["word_error"], default=math.inf)


class MergedReport(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with plain_errors():
            check_free_for_report(folder := Path(config.hydra.sweep.dir))
            for path, earlier in SweepJob.under(folder / "jobs").items():
                if earlier.error:  # not this sweep's failure
                    path.unlink()

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from lipnet_visemes.cli.runs import merge_reports

        with plain_errors():
            if (record := Path(config.hydra.sweep.dir, "multirun.yaml")).is_file():  # Hydra's own
                OmegaConf.save(shareable_settings(OmegaConf.to_container(OmegaConf.load(record))), record)
            if merge_reports([Path(config.hydra.sweep.dir)], Path(config.hydra.sweep.dir)):
                sys.exit(1)
