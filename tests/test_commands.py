"""The commands in processes of their own."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from lipnet_visemes.cli.main import main

ROOT = Path(__file__).parent.parent
SMALL = ["corpus.talkers=1", "corpus.sentences=15", "model.mixtures=1", "model.passes=2"]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def test_the_light_commands_do_not_import_torch(write):
    text, matrix = write("text", "u1 a b\n"), write("matrix.csv", ",b,aa\nb,1,1\naa,0,1\n")
    program = "from lipnet_visemes.cli.main import main; main()"
    for arguments, expected in [
        (["--help"], "transcribe"),
        (["train", "--help"], "corpus: avletters, avletters2, custom, demo"),
        (["score", text, text], "accuracy 100.00%"),
        (["cluster", matrix, "--mix", "--json"], '{"v01": ["aa", "b"]}'),
    ]:
        done = python("-X", "importtime", "-c", program, *arguments, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert expected in done.stdout and "lipnet_visemes" in imported and "torch" not in imported


def test_score_counts_a_missing_hypothesis_and_refuses_a_stranger(write, capsys):
    reference = str(write("reference.csv", "id,text\nu1,a b\nu2,c d\n"))
    main(["score", reference, str(write("one", "u1 a x y\n")), "--json"])
    expected = {"N": 4, "H": 1, "D": 2, "S": 1, "I": 1, "correctness": 25, "accuracy": 0}
    assert json.loads(capsys.readouterr().out) == expected
    with pytest.raises(SystemExit, match="lacks: u3"):
        main(["score", reference, str(write("other", "u3 a\n"))])


def test_a_mistake_ends_with_one_message(tmp_path):
    done = python(ROOT / "train.py", "corpus=grid", "corpus.root=Zoë's clips (1), raw", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "error: corpus.root: Zoë's clips (1), raw is missing\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_wheel_runs_a_sweep_of_the_demo_from_another_folder(tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    program = "import lipnet_visemes.cli.train as t; print(t.CONF); import sys; t.main(sys.argv[1:])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    arguments = (
        "--multirun",
        *SMALL,
        "cache=cache",
        "callbacks.clustering.mix=true,false",
        "callbacks.clustering.size=null",
    )
    done = python("-c", program, *arguments, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site/lipnet_visemes/conf"))
    assert len(list(tmp_path.glob("runs/demo-*/report.html"))) == 2


def test_exact_scoring_keeps_case_and_marks(write, capsys):
    main(["score", str(write("reference", "u S i: n\n")), str(write("hypothesis", "u s i n\n")), "--exact", "--json"])
    assert json.loads(capsys.readouterr().out)["S"] == 2
