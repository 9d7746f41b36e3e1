"""The check of a GPU's kernels before its first use. The card here is pretended, and its process is real."""

import pytest
import torch
from builders import about

from lipnet_visemes import devices, gpu_check
from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.hmm.cuda import agreement


@pytest.fixture
def card(monkeypatch, write, tmp_path):
    """Make the check's program do this. Returns the file in which it counts its runs."""

    def forget():
        gpu_check.problem.cache_clear()
        devices._say_once.cache_clear()

    def card(statement):
        forget()
        runs = tmp_path / "runs.txt"
        write("pretend.py", f"def main():\n    print(file=open({str(runs)!r}, 'a'))\n    {statement}\n")
        return runs

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(gpu_check, "_PROGRAM", "pretend")
    monkeypatch.setattr(gpu_check, "default_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(devices, "usable_gpus", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card 9000")
    yield card
    forget()


def test_a_card_that_passes_is_used_and_not_checked_again(card, monkeypatch):
    for _ in range(2):
        runs = card(f"print({gpu_check.PASSED!r})")
        assert devices.choose() == devices.choose("cuda") == torch.device("cuda:0")
    assert runs.read_text() == "\n"
    monkeypatch.setattr(torch, "__version__", "99.0")
    card("raise SystemExit(1)")
    assert devices.choose() == devices.CPU


@pytest.mark.parametrize(
    ("statement", "cause", "runs_twice"),
    [
        ("print('they disagree')", "they disagree", False),
        ("raise RuntimeError('illegal memory access')", "illegal memory access", False),
        ("import os; os.abort()", "status -6", False),
        ("raise RuntimeError('CUDA out of memory')", "out of memory", True),
    ],
)
def test_a_card_that_fails_is_passed_over_unless_it_was_asked_for(card, capsys, statement, cause, runs_twice):
    card(statement)
    assert devices.choose() == devices.CPU
    said = " ".join(capsys.readouterr().err.split())
    assert "Using the CPU" in said and cause in said
    runs = card(statement)
    with pytest.raises(InputError, match=f"cannot be used on Card 9000: .*{cause}"):
        devices.choose("cuda")
    assert runs.read_text() == "\n" * (1 + runs_twice)


def test_the_commands_heed_the_check(card, toy, train):
    card("print('they disagree')")
    run = train(*toy.overrides(), "experiment=recognise")
    assert about(run)["device"] == "CPU"
    with pytest.raises(InputError, match="they disagree"):
        train(*toy.overrides(), "trainer.accelerator=cuda")
    transcribe = ["transcribe", str(run), str(toy.folder / "ann_16.npy")]
    assert main(transcribe) == 0
    with pytest.raises(SystemExit, match="they disagree"):
        main([*transcribe, "--device", "cuda:0"])


def test_any_wrong_result_fails_the_check():
    expected = agreement.results(devices.CPU)
    assert agreement.verdict(agreement.results(devices.CPU), expected) == gpu_check.PASSED
    for name, right in expected.items():
        for wrong in right * 1.01, right * torch.nan, right[:-1]:
            assert agreement.verdict(expected | {name: wrong}, expected).endswith(f"in the {name}")
