"""The default job, and the commands on its run folder."""

import json
import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
from builders import table, word_error

from lipnet_visemes.cli.main import main
from lipnet_visemes.corpora.demo import PLANTED

pytestmark = pytest.mark.slow

COLUMNS = (
    "system,features,protocol,map,map_speaker,train_speaker,test_speaker,fold,seed,unit,N,H,D,S,I,correctness,accuracy"
)


@pytest.fixture(scope="module")
def run(train):
    return train(learns=True)


def test_the_planted_visemes_are_recovered(run):
    for name in "bear", "learned":
        assert sorted(row["phonemes"].split() for row in table(run / f"maps/{name}.csv")) == sorted(PLANTED)
        assert word_error(run, name) < 40
    assert table(run / "tables/unsure.csv") == []


def test_the_tables_keep_their_contract(run):
    for name in "results.csv", "validation.csv":
        assert (run / name).read_text().splitlines()[0] == COLUMNS
        for row in table(run / name):
            n, h, d, s, i = (int(row[key]) for key in "NHDSI")
            assert n == h + d + s and all(row.values())
            assert [float(row["correctness"]), float(row["accuracy"])] == pytest.approx(
                [100 * h / n, 100 * (h - i) / n], abs=1e-4
            )
    cells = [(row["map"], row["test_speaker"], row["unit"]) for row in table(run / "results.csv")]
    units = "word", "phoneme", "viseme"
    assert cells == [
        (m, f"synthetic{n}", unit)
        for m in ("phonemes", "learned", "bear", "neti")
        for n in range(1, 5)
        for unit in units
    ]
    assert json.loads((run / "timings.json").read_text())["front_end"] > 0


def test_the_training_curve_never_falls_within_a_stage(run):
    steps = [(a, b) for a, b in pairwise(table(run / "training.csv")) if a["mixtures"] == b["mixtures"]]
    assert len(steps) == 44
    assert all(float(b["log_likelihood"]) >= float(a["log_likelihood"]) for a, b in steps)


def test_the_report_is_self_contained_and_says_synthetic(run):
    page = (run / "report.html").read_text()
    assert [source[:22] for source in re.findall(r'src="([^"]*)', page)] == ["data:image/png;base64,"] * 8
    assert all((run / target).is_file() for target in re.findall(r'href="([^"]*)', page))
    assert "b m p" in page and "(synthetic data)" in page and f"<b>{word_error(run):.1f}</b>" in page


@pytest.mark.parametrize("system", ["phonemes", "monophone-bear", None])
def test_transcribe_repeats_the_runs_hypotheses(run, capsys, system):
    errors = {}
    for row in table(run / "validation.csv"):
        errors[row["map"]] = errors.get(row["map"], 0) + (row["unit"] == "word") * sum(int(row[key]) for key in "DSI")
    units = system.removeprefix("monophone-") if system else min(errors, key=errors.get)
    expected = {row["id"]: row["text"] for row in table(run / "hypotheses.csv") if row["map"] == units}
    files = sorted((run / "examples").iterdir(), reverse=True)
    assert main(["transcribe", str(run), *map(str, files), *(["--system", system] if system else [])]) == 0
    assert capsys.readouterr().out.splitlines() == [f"{path.stem} {expected[path.stem]}" for path in files]


def test_transcribe_goes_on_past_bad_files(run, capsys, write, tmp_path):
    np.save(tmp_path / "flat.npy", np.ones((30, 2)))
    good = next((run / "examples").iterdir())
    assert main(["transcribe", str(run), str(write("bad.npz", "x")), str(tmp_path / "flat.npy"), str(good)]) == 1
    out, err = capsys.readouterr()
    assert out.startswith(f"bad\nflat\n{good.stem} ")
    assert "bad.npz: is damaged" in err and "flat.npy: it holds features 2 wide, but the training data is 48x40" in err


def test_score_and_cluster_agree_with_the_run(run, capsys, write):
    rows = [row for row in table(run / "hypotheses.csv") if row["map"] == "phonemes"]
    files = [write(key, "".join(f"{row['id']} {row[key]}\n" for row in rows)) for key in ("reference", "text")]
    main(["score", *map(str, files), "--json"])
    assert 100 - json.loads(capsys.readouterr().out)["accuracy"] == pytest.approx(word_error(run))
    main(["cluster", str(run / "confusions/held-out-phonemes.csv"), "--min-rate", "0.03"])
    assert capsys.readouterr().out == (run / "maps/bear.csv").read_text()


def test_transcribe_refuses_what_it_cannot_load(run, tmp_path):
    systems = "monophone-phonemes, monophone-learned, monophone-bear, monophone-neti"
    with pytest.raises(SystemExit, match=f"no system 'tcn'; it has {systems}"):
        main(["transcribe", str(run), "a.npz", "--system", "tcn"])
    with pytest.raises(SystemExit, match="is not a run"):
        main(["transcribe", str(tmp_path), "a.npz"])
    newer = shutil.copytree(run, tmp_path / "newer")
    (newer / "run.json").write_text('{"format": 99}')
    with pytest.raises(SystemExit, match="has format 99, newer than 4"):
        main(["transcribe", str(newer), "a.npz"])
