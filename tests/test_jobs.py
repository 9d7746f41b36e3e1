"""What a scheduler does to a job: it sets variables, and sends SIGTERM."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from builders import about

from lipnet_visemes.errors import InputError

pytestmark = pytest.mark.slow

TRAIN = Path(__file__).parent.parent / "train.py"
QUICK = "experiment=recognise", "trainer.accelerator=cpu"

SLOW_CALLBACK = """
import pathlib, time
from lightning.pytorch import Callback

class Slow(Callback):
    def on_train_epoch_start(self, *_):
        pathlib.Path("training").touch()
        time.sleep(100)
"""


@pytest.mark.parametrize(
    ("moment", "settings"),
    [
        (".run.*.partial", ["corpus.sentences=2000"]),  # while the clips are read
        ("training", []),
        ("training", ["trainer.devices=2"]),
        ("training", ["--multirun", "seed=0,1"]),
    ],
    ids=["reading", "training", "two-processes", "sweep"],
)
def test_sigterm_ends_a_job_with_its_status_and_no_run(write, tmp_path, moment, settings):
    write("slow.py", SLOW_CALLBACK)
    small = "corpus.talkers=1", "corpus.sentences=10", "features=dct", "+callbacks.slow._target_=slow.Slow"
    command = [sys.executable, TRAIN, *QUICK, *small, *settings, "out=run", "cache=cache"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, stderr=subprocess.PIPE) as job:
        while not any(tmp_path.glob(moment)):
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.05)
        job.terminate()
        job.communicate(timeout=30)  # which also waits for its children, since they hold the pipe
    assert job.returncode in (128 + signal.SIGTERM, -signal.SIGTERM)
    assert not list(tmp_path.rglob("run.json")) and not list(tmp_path.rglob("*.partial"))


@pytest.fixture
def sbatch(monkeypatch):
    """The variables that Slurm 22.05 gives a batch script on one node."""

    def sbatch(tasks):
        counts = dict.fromkeys(["NTASKS", "NPROCS", "TASKS_PER_NODE"], tasks) | {"NNODES": 1, "JOB_ID": 7}
        names = {"JOB_NAME": "job.sh", "NODELIST": "localhost"}
        for name, value in (counts | names | dict.fromkeys(["PROCID", "LOCALID", "NODEID"], 0)).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return sbatch


@pytest.mark.parametrize(("tasks", "devices"), [(8, 1), (1, 2), (2, 2)])
def test_a_batch_script_gets_the_devices_that_it_asks_for(toy, train, sbatch, tasks, devices):
    sbatch(tasks)
    assert about(train(*toy.overrides(), *QUICK, f"trainer.devices={devices}"))["processes"] == devices


def test_srun_must_start_a_task_for_each_device(toy, train, sbatch, monkeypatch):
    sbatch(3)
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "3")
    with pytest.raises(InputError, match=r"srun started 3 tasks .* need srun --nodes=1 --ntasks-per-node=2"):
        train(*toy.overrides(), *QUICK, "trainer.devices=2")
