import shutil
import subprocess
import sys

import pytest
import yaml
from builders import table, word_error
from filelock import FileLock
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from lipnet_visemes.cli import sweeps
from lipnet_visemes.cli.main import main
from lipnet_visemes.cli.train import _sweep_folder
from lipnet_visemes.defaults import CONF

pytestmark = pytest.mark.slow


def sweep(toy, *arguments):
    settings = [override for override in toy.overrides() if override.startswith("corpus")]
    settings.append("callbacks.clustering.size=null")
    command = [sys.executable, "-m", "lipnet_visemes", "train", *settings, f"cache={toy.folder / 'cache'}", *arguments]
    return subprocess.run(command, cwd=toy.folder, capture_output=True, text=True)


@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=gpus", "hydra.launcher.n_jobs=2"]])
def test_a_failed_job_spares_the_others_and_is_named(toy, train, launcher):
    done = sweep(
        toy, "--multirun", "model.mixtures=2", "callbacks.clustering.min_rate=0,7,0.9", "out=my sweep", *launcher
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    page, summary = (toy.folder / "my sweep/report.html").read_text(), table(toy.folder / "my sweep/summary.csv")
    assert "min_rate=7: callbacks.clustering.min_rate must be" in page
    assert [row["callbacks.clustering.min_rate"] for row in summary] == ["0", "0", "0.9", "0.9"]
    alone = train(*toy.overrides()[:2], "model.mixtures=2", "callbacks.clustering.min_rate=0.9")
    assert table(toy.folder / "my sweep" / summary[-1]["Run"] / "results.csv") == table(alone / "results.csv")
    assert float(summary[-1]["Test error"]) == pytest.approx(word_error(alone, "bear"), abs=1e-3)


def test_optuna_minimises_the_validation_error(toy):
    pytest.importorskip("optuna")
    done = sweep(toy, "sweep=optuna", "hydra.sweeper.n_trials=3", "experiment=recognise", "out=search")
    assert done.returncode == 0, done.stderr
    errors = [float(row["Validation error"]) for row in table(toy.folder / "search/summary.csv")]
    best = yaml.safe_load((toy.folder / "search/optimization_results.yaml").read_text())
    assert len(errors) == 3 and best["best_value"] == pytest.approx(min(errors), abs=1e-3)


@pytest.mark.parametrize("name", ["mixtures", "states", "clustering", "features"])
def test_every_value_of_a_ready_made_sweep_composes(name):
    parameters = yaml.safe_load((CONF / f"sweep/{name}.yaml").read_text())["hydra"]["sweeper"]["params"]
    with initialize_config_dir(str(CONF), version_base="1.3"):
        for key, values in parameters.items():
            assert (
                len({str(compose("config", [f"{key}={value}"])) for value in values.split(",")})
                == values.count(",") + 1
            )


def test_living_processes_lease_different_numbers(tmp_path):
    script = f"from lipnet_visemes.cli.sweeps import *; print(lease(Path({str(tmp_path)!r}))[0])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"
    assert (sweeps.lease(tmp_path)[0], sweeps.lease(tmp_path)[0]) == (0, 0)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_one_job_a_gpu_refuses_several_devices(toy):
    done = sweep(toy, "sweep=states", "hydra/launcher=gpus", "trainer.devices=2")
    assert done.returncode == 1 and "drop trainer.devices, or drop hydra/launcher" in done.stderr


def test_report_merges_runs_and_replaces_only_its_own_files(toy, train, tmp_path):
    for states in 1, 2:
        shutil.copytree(train(*toy.overrides(), f"model.states={states}"), tmp_path / f"runs/{states} states")
    for _ in "12":
        assert (
            main(["report", str(tmp_path / "runs"), str(tmp_path / "runs/1 states"), "--out", str(tmp_path / "all")])
            == 0
        )
    expected = [
        {"run": f"{n} states", **row, "model.states": n}
        for n in "12"
        for row in table(tmp_path / f"runs/{n} states/results.csv")
    ]
    assert table(tmp_path / "all/results.csv") == expected
    assert 'href="../runs/1%20states/report.html"' in (tmp_path / "all/report.html").read_text()
    with pytest.raises(SystemExit, match="would replace"):
        main(["report", str(tmp_path / "runs"), "--out", str(tmp_path / "runs/1 states")])
    with pytest.raises(SystemExit, match="holds no run"):
        main(["report", str(tmp_path / "all")])


def test_a_corrected_sweep_passes_and_its_folder_can_be_moved(toy):
    settings = "experiment=recognise", "model.mixtures=1", "out=résultats (1)"
    assert [sweep(toy, *settings, "--multi", f"model.states={n},2").returncode for n in (0, 1)] == [1, 0]
    copy = shutil.copytree(toy.folder / "résultats (1)", toy.folder / "copy")
    assert main(["report", str(copy), "--out", str(copy)]) == 0
    assert [row["model.states"] for row in table(copy / "summary.csv")] == ["1", "2"]


@pytest.mark.parametrize(
    ("argument", "folder"),
    [
        ("++out=a", "'a'"),
        ("out=1e3", "'1e3'"),
        ("out='a, b'", "'a, b'"),
        ("out=${oc.env:HOME}/a", "'${oc.env:HOME}/a'"),
        *((argument, None) for argument in ("out=a,b", "out=a/${seed}", "out=${hydra:job.num}", "out=null", "out=")),
    ],
)
def test_only_one_out_for_all_jobs_is_the_sweeps_folder(argument, folder):
    assert _sweep_folder(argument)[0] == (f"hydra.sweep.dir={folder}" if folder else argument)


def test_side_by_side_jobs_take_their_own_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr(sweeps, "_gpus", lambda: 4)
    with FileLock(tmp_path / "0.lock"), FileLock(tmp_path / "1.lock"):  # as two other jobs hold them
        sweeps._take_a_gpu(trainer := OmegaConf.create({"devices": 1}), tmp_path)
    assert trainer.devices == [2]
