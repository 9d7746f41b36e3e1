import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch
from builders import about

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.hmm.decoders import choose_decoder, k2_advice

pytestmark = pytest.mark.skipif(bool(find_spec("k2")), reason="k2 is installed")


def test_doctor_reports_the_environment(capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert torch.__version__ in report and "k2 is not installed" in report and k2_advice() in report


def test_asking_for_k2_fails_before_the_corpus_is_read(train):
    with pytest.raises(InputError, match=r"(?s)k2 is not installed.*pip install"):
        train("decoder=k2", "corpus=grid", "corpus.root=nowhere")


def test_a_k2_built_for_another_torch_is_named_and_not_chosen(monkeypatch, write):
    monkeypatch.syspath_prepend(write("k2.py", "raise ImportError('k2 was built using PyTorch 1.0')").parent)
    assert choose_decoder("auto") == "viterbi"
    with pytest.raises(InputError, match=r"does not load \(k2 was built using PyTorch 1.0\)"):
        choose_decoder("k2")


@pytest.mark.skipif(sys.platform != "linux", reason="the wheels listed are Linux's")
@pytest.mark.parametrize(("cuda", "build"), [("13.0", "cuda13.0"), (None, "cpu")])
def test_the_install_command_picks_the_newest_matching_wheel(monkeypatch, cuda, build):
    monkeypatch.setattr(torch, "__version__", "2.11.0+local")
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    python = f"cp3{sys.version_info.minor}"
    wanted = (
        f"k2-1.24.4.dev20260625+{build}.torch2.11.0-{python}-{python}-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"
    )
    changes = [("0625", "0423"), (build, "cuda12.8"), ("2.11.0", "2.11.1"), (python, "cp399"), ("x86_64", "aarch64")]
    names = [wanted, *(wanted.replace(*change) for change in changes)]
    page = "".join(f'<a href="https://example.org/{name}">{name}</a><br/>\n' for name in names)
    filters = re.search(r"\| (grep .*)\)", k2_advice())[1]
    assert subprocess.check_output(filters, shell=True, input=page, text=True) == f"https://example.org/{wanted}\n"


def test_the_folder_that_export_writes_is_not_taken_for_k2(toy, train, monkeypatch, tmp_path):
    main(["export", str(train(*toy.overrides(), "experiment=recognise")), "--out", str(tmp_path / "export")])
    monkeypatch.syspath_prepend(tmp_path / "export")
    assert find_spec("k2") and about(train(*toy.overrides(), "experiment=recognise"))["decoder"] == "viterbi"
    with pytest.raises(InputError, match="k2 is not installed"):
        choose_decoder("k2")
