"""The study from end to end, on a small manifest of stored features."""

import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from builders import Toy, about, table
from lightning.pytorch import Callback

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.hmm.decoding import Weights, decode
from lipnet_visemes.language.language import Language
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.training.data import Example, TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

pytestmark = pytest.mark.slow

STUDY = "experiment=bear2018", "study.folds=4"
SHORT = *STUDY, "study.protocols=[SSD,MS]"
SPEAKERS = "ann", "bob", "cy"


def noisy(folder):
    """So that phonemes are confused, and maps differ."""
    toy, rng = Toy(folder, (3, 6)), np.random.default_rng(1)
    for name in toy.rows:
        values = np.load(folder / f"{name}.npy")
        toy.put(name, values + rng.normal(0, 1.6, values.shape))
    return toy


@pytest.fixture(scope="module")
def study(train, tmp_path_factory):
    toy = noisy(tmp_path_factory.mktemp("toy"))
    return toy, train(*toy.overrides(), *STUDY, "study.variants=true", "study.size_curve=true")


def fold_map(run, name, speaker, fold):
    rows = [
        r for r in table(run / "fold-maps.csv") if (r["map"], r["map_speaker"], r["fold"]) == (name, speaker, str(fold))
    ]
    return VisemeMap(name, {row["viseme"]: row["phonemes"].split() for row in rows})


def test_every_cell_is_there_once_with_all_its_words(study):
    toy, run = study
    rows = [row for row in table(run / "results.csv") if row["unit"] == "word"]
    words = Counter()
    for row in rows:
        words[tuple(row[key] for key in ("protocol", "map", "map_speaker", "train_speaker", "test_speaker"))] += int(
            row["N"]
        )
    assert len(rows) == 4 * len(words)
    spoken = {
        p: sum(len(row.split(",")[2].split()) for name, row in toy.rows.items() if name.startswith(p)) for p in SPEAKERS
    }
    assert all(count == spoken[cell[-1]] for cell, count in words.items())
    pairs = [(n, q) for n in SPEAKERS for q in SPEAKERS if n != q]
    assert {cell[:1] + cell[2:] for cell in words if cell[1] == "bear"} == {
        *((name, n, q, q) for q in SPEAKERS for name, n in [("SSD", q), ("MS", "all"), ("SI", f"not {q}")]),
        *(("DSD", n, q, q) for n, q in pairs),
        *(("DSD&D", n, n, q) for n, q in pairs),
    }
    published = "fisher jeffers lee neti bozkurt woodward-disney".split()
    assert {cell[1] for cell in words if cell[0] == "reference"} == {
        *("phonemes", "random", "bear-rate", "bear-relaxed", "bear-mixed", *published),
        *(f"merged-{size}" for size in range(2, 9)),
    }


@pytest.mark.parametrize(
    ("protocol", "n", "p", "q"),
    [
        ("SSD", "bob", "bob", "bob"),
        ("DSD", "cy", "ann", "ann"),
        ("SI", "not cy", "cy", "cy"),
        ("DSD&D", "ann", "ann", "cy"),
    ],
)
def test_a_cell_equals_one_model_trained_alone(study, protocol, n, p, q):
    (toy, run), fold = study, 2
    recogniser, folds = (
        Recogniser.load(run, speaker=p),
        {row["id"]: int(row["fold"]) for row in table(run / "folds.csv")},
    )
    train = [name for name in folds if name.startswith(p) and folds[name] != fold]
    test = [name for name in folds if name.startswith(q) and folds[name] == fold]
    frames = recogniser.frames([toy.folder / f"{name}.npy" for name in train + test])
    examples = [
        Example(name, p, tuple(toy.rows[name].split(",")[2].split()), x) for name, x in zip(train, frames, strict=False)
    ]
    language = Language(recogniser.system.lexicon, [list(recogniser.system.lexicon)])
    data = TrainingData(examples, language, [], list(range(len(train))))
    fit(
        module := BaumWelch(
            data, [fold_map(run, "bear", n, fold)], Recipe(mixtures=2, passes=[6, 3], min_examples=1, start="flat")
        )
    )
    graph, weights = (
        language.compiler.grammar(language.bigram(data.sentences(data.final))),
        about(run)["study"]["speakers"][p]["weights"][fold],
    )
    expected = [
        " ".join(path.words(language.compiler.words))
        for ((path,),) in decode(module.hmm, frames[len(train) :], graph, [Weights(*weights)])
    ]
    heard = {
        r["id"]: r["text"]
        for r in table(run / "hypotheses.csv")
        if (r["protocol"], r["map_speaker"], r["train_speaker"]) == (protocol, n, p)
    }
    assert [heard[name] for name in test] == expected


def test_maps_that_group_alike_are_trained_once(study):
    _, run = study
    phones, expected = sorted("b p m iy f aa r t uw".split()), 0
    for speaker in SPEAKERS:
        cells = {(r["map"], r["map_speaker"]) for r in table(run / "results.csv") if r["train_speaker"] == speaker} - {
            ("phonemes", "all")
        }
        for fold in range(4):
            groupings = {fold_map(run, *cell, fold).grouping(phones) for cell in cells} | {tuple(range(9))}
            expected += len(groupings)
        expected += 6 + len({tuple(range(9)), Recogniser.load(run, "bear", speaker).system.map.grouping(phones)})
    assert about(run)["study"]["models"] == expected


@pytest.mark.parametrize("maps", ["nested", "pooled"])
def test_only_pooled_maps_see_the_fold_that_they_are_tested_on(train, tmp_path, maps):
    toy = noisy(tmp_path)
    settings = (
        *SHORT,
        f"study.maps={maps}",
        "study.map=bear",
        "callbacks.clustering.method._target_=plugins_of_a_user.Telltale",
    )
    before = train(*toy.overrides(), *settings)
    for row in table(before / "folds.csv"):
        if row["fold"] == "1":  # backwards, which keeps the unsupervised z-scores
            toy.put(row["id"], np.load(tmp_path / f"{row['id']}.npy")[::-1])
    after = train(*toy.overrides(), *settings)

    def learned(run, fold):
        speakers = about(run)["study"]["speakers"].values()
        confusions = [(run / f"confusions/{speaker}/fold{fold}.csv").read_text() for speaker in SPEAKERS]
        maps = [fold_map(run, "bear", "all", fold), *(fold_map(run, "learned", name, fold) for name in SPEAKERS)]
        return confusions, [summary["weights"][fold] for summary in speakers], maps

    assert (learned(before, 1) == learned(after, 1)) == (maps == "nested")
    assert learned(before, 0) != learned(after, 0)


def test_pooled_phoneme_rows_come_from_the_recognisers_that_gave_the_confusions(train, tmp_path):
    one_setting = "callbacks.evaluation.scales=[4]", "callbacks.evaluation.penalties=[0]"
    settings = *noisy(tmp_path).overrides(), *STUDY, "study.protocols=[SSD,reference]", *one_setting
    runs = train(*settings), train(*settings, "study.maps=pooled")
    nested, pooled = ([row for row in table(run / "results.csv") if row["map"] == "phonemes"] for run in runs)
    assert len(nested) == 3 * 4 * 3 and sorted(map(str, nested)) == sorted(map(str, pooled))


def test_the_reports_tables_follow_from_the_results(study):
    _, run = study
    rows = [r for r in table(run / "results.csv") if r["unit"] == "word"]

    def folds(protocol, n, q):
        return np.array(
            [
                float(r["correctness"])
                for r in rows
                if (r["protocol"], r["map_speaker"], r["test_speaker"]) == (protocol, n, q)
            ]
        )

    same_speaker, other = folds("SSD", "bob", "bob"), folds("DSD&D", "ann", "bob")
    cells = table(run / "tables/dsd-d.csv")[1]
    found = [float(cells[key]) for key in ("bob", "bob s.e.", "ann")]
    assert found == pytest.approx([same_speaker.mean(), same_speaker.std(ddof=1) / 2, other.mean()], abs=1e-3)
    homophenes = table(run / "tables/homophenes.csv")[0]
    assert float(homophenes["H, words"]) == pytest.approx(1 - 5 / int(homophenes["W"]), abs=1e-5)
    assert [row["Visemes"] for row in table(run / "tables/size-curve.csv")] == list("98765432")
    assert all(path.with_suffix(".tex").is_file() for path in (run / "tables").glob("*.csv"))
    assert [path.read_bytes()[:4] for path in (run / "figures").iterdir()] == [b"%PDF"] * 7


def test_transcribe_wants_a_speaker(study, capsys):
    toy, run = study
    with pytest.raises(SystemExit, match="name one with --speaker: ann, bob, cy"):
        main(["transcribe", str(run), str(toy.folder / "bob_0.npy")])
    assert (
        main(["transcribe", str(run), str(toy.folder / "bob_0.npy"), "--speaker", "bob", "--system", "phonemes"]) == 0
    )
    assert capsys.readouterr().out.replace("pea", "bee").split() == [
        "bob_0",
        *toy.rows["bob_0"].split(",")[2].replace("pea", "bee").split(),
    ]


def test_each_speaker_has_an_aam_of_their_own(train):
    run = train(
        "corpus.talkers=2",
        "corpus.sentences=15",
        "corpus.vocabulary=6",
        "experiment=bear2018",
        "study.folds=3",
        "study.protocols=[SSD,'DSD&D']",
    )
    first, second = (Recogniser.load(run, speaker=f"synthetic{n}").front_end.encoder.aam for n in (1, 2))
    assert abs(first.appearance.mean.mean() - second.appearance.mean.mean()) > 3
    summary = {row["Maps"]: float(row["Correctness"]) for row in table(run / "tables/summary.csv")}
    assert summary["SSD"] > 70 and summary["DSD&D"] > 100 / 6
    assert table(run / "tables/speakers.csv")[0]["Appearance"] == "24"


def test_unequal_widths_name_the_cause_and_the_option(train, toy):
    for name in [name for name in toy.rows if name.startswith("bob")]:
        values = np.load(toy.folder / f"{name}.npy")
        toy.put(name, np.hstack([values, values[:, :2]]))
    with pytest.raises(InputError, match=r"bob has features 12 wide.*features.width=10"):
        train(*toy.overrides(), *STUDY)
    run = train(*toy.overrides(), *STUDY, "features.width=10", "study.protocols=[SSD,'DSD&D']")
    assert read_clip(toy.folder / "bob_0.npy", 25).values.shape[1] == 12
    assert not isinstance(Recogniser.load(run, speaker="ann").transcribe([toy.folder / "bob_0.npy"])[0], InputError)
    assert [row["Features"] for row in table(train(*toy.overrides(), *SHORT) / "tables/speakers.csv")] == [
        "10",
        "12",
        "10",
    ]


def test_speakers_names_stay_text(train, toy):
    name = "=<b>$x_&%"
    toy.rows = {key: row.replace(",ann,", f",{name},") for key, row in toy.rows.items()}
    run = train(*toy.overrides(), *SHORT)
    assert name not in (run / "report.html").read_text() and "=&lt;b&gt;$x_&amp;%" in (run / "report.html").read_text()
    assert r"=\textless{}b\textgreater{}\$x\_\&\%" in (run / "tables/wilcoxon.tex").read_text()
    assert table(run / "tables/wilcoxon.csv")[0]["Speaker"] == f"'{name}"


class Breaks(Callback):
    """Fails bob's second job for as long as a file exists."""

    def __init__(self, switch, kill):
        self.switch, self.kill = Path(switch), kill

    def on_fit_start(self, trainer, module):
        if self.switch.exists() and module.data.examples[0].speaker == "bob" and len(module.maps) > 1:
            os._exit(9) if self.kill else 1 / 0


@pytest.mark.parametrize(("devices", "cause"), [(1, "ZeroDivisionError"), (2, "its process was killed")])
def test_a_failed_job_is_named_and_is_all_that_a_second_try_runs(train, toy, write, capsys, devices, cause):
    switch, out = write("switch", ""), toy.folder / "run"
    breaks = f"+callbacks.breaks={{_target_:test_study.Breaks,switch:'{switch}',kill:{devices > 1}}}"
    settings = *toy.overrides(), *SHORT, breaks, f"trainer.devices={devices}", "trainer.accelerator=cpu", f"out={out}"
    with pytest.raises(InputError, match="Viseme recognisers of bob"):
        train(*settings)
    assert f"Viseme recognisers of bob: {cause}" in (out / "report.html").read_text()
    assert {row["test_speaker"] for row in table(out / "results.csv")} == {"ann", "cy"}
    switch.unlink()
    assert table(train(*settings) / "results.csv") == table(train(*toy.overrides(), *SHORT) / "results.csv")
    assert (
        "5 jobs had finished before" in capsys.readouterr().err
        and "failed" not in (out / "report.html").read_text().split("</style>")[1].split("<details")[0]
    )


def test_a_killed_study_resumes_with_the_same_results(study, tmp_path):
    toy, whole = study
    settings = *toy.overrides(), *STUDY, "study.variants=true", "study.size_curve=true", f"out={tmp_path / 'run'}"
    command = [sys.executable, "-m", "lipnet_visemes", "train", *settings, f"cache={tmp_path}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and len(list(tmp_path.glob(".run.resume/*/jobs/*.safetensors"))) < 4:
            time.sleep(0.01)
        first.kill()
    assert not (tmp_path / "run").exists()
    assert "jobs had finished before" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    for name in "results.csv", "validation.csv", "fold-maps.csv", "tables/permutation-tests.csv":
        assert table(tmp_path / "run" / name) == table(whole / name)
    assert not (tmp_path / ".run.resume").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("corpus.speakers=[ann]", "only ann"),
        ("corpus.test_speakers=[ann]", "drop corpus.test"),
        ("study.folds=2", "from 3 to 30"),
        ("study.folds=25", "all 25 folds, but ann fills"),
        ("study.protocols=[MS]", "must hold SSD"),
        ("study.maps=mixed", "nested, pooled"),
        ("trainer.num_nodes=2", "study.slurm runs several"),
    ],
)
def test_bad_settings_are_refused(train, toy, override, message):
    with pytest.raises(InputError, match=message):
        train(*toy.overrides(), *STUDY, override)
