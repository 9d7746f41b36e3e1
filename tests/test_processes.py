"""Real processes over gloo, against a single one."""

import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import table, word_error

from lipnet_visemes.errors import InputError
from lipnet_visemes.store.files import read_arrays
from lipnet_visemes.store.run import Run

pytestmark = pytest.mark.slow

TRAIN = Path(__file__).parent.parent / "train.py"
SMALL = "corpus.talkers=1", "features=dct", "features.coefficients=8", "model.mixtures=[1,2]", "model.passes=2"
CPU = "trainer.accelerator=cpu"


def assert_same(run, alone, processes, error=1e-5):
    assert (Run(run).about["processes"], Run(alone).about["processes"]) == (processes, 1)
    names = [path.relative_to(alone) for path in alone.rglob("*.csv") if path.name != "training.csv"]
    assert {"results.csv", "validation.csv", "weights.csv", "hypotheses.csv"} <= set(map(str, names))
    for name in names:
        assert table(run / name) == table(alone / name), name
    for path in (alone / "models").glob("mono*.safetensors"):
        found, expected = read_arrays(run / "models" / path.name), read_arrays(path)
        for name, values in expected.items():
            np.testing.assert_allclose(found[name], values, rtol=error, atol=error, err_msg=name)
    assert not list(run.parent.glob(".*.partial"))


def test_em_clustering_and_evaluation_when_the_utterances_do_not_divide(train):
    settings = *SMALL, CPU, "corpus.sentences=34", "callbacks.clustering.size=7"  # 28 train
    settings += ("experiment.published=none",)
    run = train(*settings, "trainer.devices=3")
    assert_same(run, train(*settings), 3)
    assert (run / "maps/bear.csv").is_file() and Run(run).about["systems"][0]["gaussians"] > 51


@pytest.mark.parametrize("training", ["em", "gradient"])
def test_when_a_process_gets_no_utterance(train, write, training):
    two_train = write("test.list", "synthetic1_001\nsynthetic1_002\n")
    settings = *SMALL, CPU, "corpus.sentences=4", f"corpus.test={two_train}", "experiment=recognise"
    settings += "model.frames_per_gaussian=2", "model.min_examples=1", f"training={training}"
    assert_same(train(*settings, "trainer.devices=3"), train(*settings), 3, 1e-3 if training == "gradient" else 1e-5)


def two_nodes(tmp_path, *settings):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = "--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"
    nodes = [
        subprocess.Popen(
            [
                *(sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={n}", *address, TRAIN),
                *(*settings, "trainer.num_nodes=2", f"out={tmp_path}/node{n}", f"cache={tmp_path}/cache{n}"),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for n in range(2)
    ]
    try:
        return [(node.communicate(timeout=240)[0], node.returncode) for node in nodes]
    finally:
        for node in nodes:
            node.terminate()


@pytest.mark.parametrize("training", ["em", "gradient"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_two_torchrun_nodes(train, tmp_path, training, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    settings = *SMALL, f"trainer.accelerator={device}", "corpus.sentences=31", f"training={training}"
    settings += ("callbacks.clustering.size=null",)
    # NCCL refuses two processes on one GPU.
    gloo = "+trainer.strategy={_target_:lightning.pytorch.strategies.DDPStrategy,process_group_backend:gloo}"
    (first, status), (second, other_status) = two_nodes(tmp_path, *settings, *[gloo] * (device == "cuda"))
    assert (status, other_status) == (0, 0), first + second
    assert_same(tmp_path / "node0", train(*settings), 2, 1e-3 if training == "gradient" else 1e-5)
    assert "Test results" in first and "Test results" not in second
    assert sorted(path.name for path in tmp_path.glob("*1")) == []


def test_a_mistake_stops_every_process_with_its_message(train):
    with pytest.raises(InputError, match="nowhere is missing"):
        train("corpus=grid", "corpus.root=nowhere", CPU, "trainer.devices=2")


def test_a_sweep_runs_each_job_once(tmp_path):
    settings = *SMALL, CPU, "corpus.sentences=10", "experiment=recognise", "trainer.devices=2", f"cache={tmp_path}"
    done = subprocess.run(
        [sys.executable, TRAIN, "-m", *settings, "seed=0,1"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count("Test results")) == (0, 2), done.stderr
    assert sorted(table(run / "results.csv")[0]["seed"] for run in (tmp_path / "runs").iterdir()) == ["0", "1"]


def test_triphones_come_out_the_same_when_processes_share_the_models(toy, train):
    settings = (
        *toy.overrides(),
        CPU,
        "model=triphone",
        "model.mmi=1",
        "model.rounds=1",
        "experiment=recognise",
        "validation.folds=2",
    )
    assert_same(train(*settings, "trainer.devices=2"), train(*settings), 2)


def test_a_hybrid_with_hilda_trains_on_two_processes(toy, train):
    small = "model.width=0.25", "training.epochs=8", "model.triphones.rounds=1", "features.lda=0.99"
    run = train(*toy.overrides()[:2], CPU, "model=hybrid", "experiment=recognise", *small, "trainer.devices=2")
    assert Run(run).about["processes"] == 2 and word_error(run) < 45  # bee and pea look alike
