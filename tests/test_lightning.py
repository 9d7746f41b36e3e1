"""Loggers, Lightning's own callbacks, and resuming."""

import subprocess
import sys

import pandas as pd
import pytest
import torch
from builders import table

import lipnet_visemes as lv

pytestmark = pytest.mark.slow

CALLBACKS = "lightning.pytorch.callbacks"
NET = "model.network._target_=plugins_of_a_user.Net", "training.epochs=5", "training.batch_size=8"
MODELS = {
    "em": ["model.mixtures=[1,2,4]", "model.passes=2", "model.choose_mixtures=true"],
    "gradient": ["model.mixtures=[1,2]", "model.passes=3", "training=gradient"],
    "triphone": [
        "model=triphone",
        "model.mixtures=[1,2]",
        "model.passes=2",
        "model.mmi=2",
        "model.monophone_mixtures=2",
        "validation.folds=2",
    ],
    "hybrid": [
        "model=hybrid",
        *NET,
        "model.triphones.rounds=1",
        "model.triphones.mixtures=1",
        "model.triphones.monophone_mixtures=2",
    ],
    "ctc": ["model=ctc", *NET],
}


def outcome(run):
    """Every file that does not say when or where the run was made."""
    files = [path for path in run.rglob("*") if path.suffix in (".csv", ".safetensors") and path.name != "systems.csv"]
    return {path.relative_to(run): path.read_bytes() for path in files}


@pytest.mark.parametrize("model", MODELS)
def test_a_logger_sees_the_validation_error_and_changes_nothing(toy, train, tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    settings = *toy.overrides()[:2], "experiment=recognise", *(x for x in MODELS[model] if "choose" not in x)
    saving = f"+callbacks.save={{_target_:{CALLBACKS}.ModelCheckpoint,monitor:validation/word_error,dirpath:saved}}"
    run = train(*settings, "+trainer.logger=csv", saving)
    assert outcome(run) == outcome(train(*settings))
    errors = pd.read_csv("lightning_logs/version_0/metrics.csv")["validation/word_error"].dropna().tolist()
    words = lv.load(run).validation.query("unit == 'word'")
    assert len(errors) == len(table(run / "training.csv"))
    assert errors[-1] == pytest.approx(100 * words[["D", "S", "I"]].sum().sum() / words["N"].sum(), abs=1e-3)
    (best,) = (tmp_path / "saved").iterdir()
    assert torch.load(best, weights_only=True)["epoch"] == errors.index(min(errors))


def test_tensorboard_has_a_curve_for_each_map(toy, train, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(
        *toy.overrides(),
        f"+trainer.logger={{_target_:lightning.pytorch.loggers.TensorBoardLogger,save_dir:{tmp_path}}}",
    )
    events = EventAccumulator(str(tmp_path / "lightning_logs/version_0")).Reload()
    assert [len(events.Scalars(f"validation/word_error{name}")) for name in ("", "/phonemes", "/bear")] == [18, 9, 9]


def stopping(patience):
    arguments = f"monitor:validation/word_error,min_delta:200,patience:{patience}"
    return f"+callbacks.stop={{_target_:{CALLBACKS}.EarlyStopping,{arguments}}}"


def test_early_stopping_starts_afresh_for_each_map(toy, train):
    run = train(*toy.overrides(), stopping(3))
    assert [row["map"] for row in table(run / "training.csv")] == ["phonemes"] * 4 + ["bear"] * 4
    with pytest.raises(lv.InputError, match="every fold of the study is a test set"):
        train(*toy.overrides(), "experiment=bear2018", stopping(3))


@pytest.fixture
def interrupted(toy, train, write, monkeypatch):
    """Run with interruptions at some passes, counted over the whole run. It must end as an unbroken run does."""

    def interrupted(stops, *overrides):
        def attempt(name):
            watch = f"+callbacks.watch={{_target_:plugins_of_a_user.Interrupts,folder:{toy.folder / name}}}"
            return train(*toy.overrides()[:2], *overrides, watch, f"out={toy.folder / name / 'run'}")

        write("whole/at", ""), write("broken/at", " ".join(map(str, stops)))
        whole = attempt("whole")
        monkeypatch.setattr(torch, "load", None)
        for _ in stops:
            with pytest.raises(KeyboardInterrupt):
                attempt("broken")
        resumed = attempt("broken")
        assert outcome(resumed) == outcome(whole)
        assert (resumed.parent / "passes").read_text() == (whole.parent / "passes").read_text()  # none is made twice
        assert sorted(path.name for path in resumed.parent.iterdir()) == ["at", "passes", "run"]

    return interrupted


@pytest.mark.parametrize(
    ("model", "stops"),
    [
        ("em", [2, 5, 6, 9]),
        ("gradient", [3, 4, 8]),
        ("triphone", [2, 7, 9, 14]),
        ("hybrid", [3, 6]),
        ("ctc", [2, 5, 8]),
    ],
)
def test_an_interrupted_run_goes_on_from_its_last_pass(interrupted, model, stops):
    interrupted(stops, *MODELS[model])


def test_early_stopping_keeps_its_count_over_an_interruption(interrupted):
    interrupted([2, 6], "model.mixtures=2", stopping(3))


def test_a_comparison_goes_on_from_its_last_part(interrupted):
    models = "compare.models=[monophone,ctc]", "compare.shares=[]", "compare.maps=false", "model.mixtures=1"
    interrupted([8, 13], "experiment=compare", *models, *NET)


def test_other_settings_and_damaged_checkpoints_are_not_taken_up(toy, train, write, tmp_path):
    watch = f"+callbacks.watch={{_target_:plugins_of_a_user.Interrupts,folder:{tmp_path}}}"
    settings = *toy.overrides(), "experiment=recognise", watch
    for name, change in ("a", ["model.states=2"]), ("b", []):
        write("at", "3"), write("passes", "")
        with pytest.raises(KeyboardInterrupt):
            train(*settings, f"out={tmp_path / name}")
        for path in tmp_path.glob(".b.resume/*/checkpoints/*"):
            path.write_bytes(path.read_bytes()[:-9] + bytes(9))
        run = train(*settings, *change, f"out={tmp_path / name}")
        assert (tmp_path / "passes").read_text().count("\n") == 3 + 9
        assert outcome(run) == outcome(train(*settings, *change))


def test_a_killed_command_of_two_processes_resumes_and_leaves_nothing_behind(toy, train, write, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    watch = f"+callbacks.watch={{_target_:plugins_of_a_user.Interrupts,folder:{tmp_path},kill:true}}"
    settings = (
        *toy.overrides()[:2],
        "experiment=recognise",
        *MODELS["ctc"],
        watch,
        "trainer.devices=2",
        "trainer.accelerator=cpu",
    )
    write("at", "3")
    command = [
        sys.executable,
        "-m",
        "lipnet_visemes",
        "train",
        *settings,
        f"out={tmp_path}/runs/a",
        f"cache={tmp_path}/cache",
    ]
    assert subprocess.run(command, capture_output=True).returncode != 0
    run = train(*settings, f"out={tmp_path}/runs/a")
    assert (tmp_path / "passes").read_text().split() == [word for n in range(5) for word in ("phonemes", str(n))]
    assert outcome(run) == outcome(train(*settings)) and list(run.parent.iterdir()) == [run]
