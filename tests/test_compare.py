import numpy as np
import pytest
import scipy.stats
import torch
from builders import about, table, word_error

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.networks.tcn import Tcn
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.scoring.significance import bootstrap
from lipnet_visemes.visemes.distances import adjusted_rand
from lipnet_visemes.visemes.maps import VisemeMap

pytestmark = pytest.mark.slow


def test_the_interval_is_scipys():
    rng = np.random.default_rng(0)
    errors = rng.binomial(words := rng.integers(1, 9, 300), 0.2)
    theirs = scipy.stats.bootstrap(
        (errors, words), lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", rng=rng, n_resamples=3000
    )
    assert bootstrap(errors, words) == pytest.approx(tuple(theirs.confidence_interval), abs=0.002)


def test_the_adjusted_rand_index_as_worked_by_hand():
    a, b = (
        VisemeMap("a", {"x": list("abc"), "y": list("def")}),
        VisemeMap("b", {"x": list("ab"), "y": list("cd"), "z": list("ef")}),
    )
    assert (
        adjusted_rand(a, b, "abcdef") == pytest.approx((2 - 1.2) / (4.5 - 1.2)) and adjusted_rand(a, a, "abcdef") == 1
    )


@pytest.mark.parametrize(("shape", "stride"), [((5,), 1), ((5,), 2), ((20, 24, 3), 1)])
def test_padding_changes_nothing_in_a_tcn(shape, stride):
    torch.manual_seed(0)
    network, clips = Tcn(shape, 4, 0.1, 0.2, 4, stride).eval(), torch.rand(2, 20, *shape) * 100
    torch.testing.assert_close(
        network(clips, torch.tensor([11, 20]))[0, :11],
        network(clips[:1, :11], torch.tensor([11]))[0],
        atol=1e-4,
        rtol=0,
    )


@pytest.mark.parametrize(
    "overrides", [("model=tcn", "units=words"), ("model=hybrid",), ("model=hybrid", "model.fusion=0", "training.mmi=1")]
)
def test_networks_learn_the_toy_and_come_back_from_their_files(toy, train, overrides):
    run = train(
        *toy.overrides()[:2],
        "experiment=recognise",
        "model.width=0.25",
        "training.epochs=14",
        "training.batch_size=4",
        *overrides,
    )
    assert word_error(run, "words" if "units=words" in overrides else "phonemes") < 30  # bee and pea look alike
    rows = [row for row in table(run / "hypotheses.csv") if row["speaker"] == "cy"]
    found = Recogniser.load(run, speaker="cy").transcribe([toy.folder / f"{row['id']}.npy" for row in rows])
    assert [" ".join(word.text for word in words) for words in found] == [row["text"] for row in rows]


def test_a_comparisons_parts_are_the_single_runs_on_the_same_splits(toy, train, tmp_path):
    models = "compare.models=[monophone,'tcn training.epochs=3 model.width=0.1']"
    unseen = *toy.overrides(), "corpus.test_speakers=[cy]"
    run = train(*unseen, "experiment=compare", models, "compare.shares=0.5", learns=True)
    alone = train(*unseen, "experiment.published=none", learns=True)
    assert table(run / "parts/monophone-unseen/results.csv") == table(alone / "results.csv")
    assert {(r["system"], r["protocol"]) for r in table(run / "results.csv")} == {
        (s, p) for s in ("monophone", "tcn") for p in ("seen", "unseen")
    }
    assert [about(run / f"parts/tcn-seen{name}")["utterances"]["train"] for name in ("", "-50")] == [45, 24]
    row = next(
        r for r in table(run / "tables/systems.csv") if (r["Part"], r["Units"]) == ("monophone-unseen", "phonemes")
    )
    assert float(row["From"]) < float(row["Word error"]) == pytest.approx(word_error(alone), abs=1e-3)
    tests = [
        r for r in table(run / "tables/paired-tests.csv") if r["A"].startswith("monophone") and r["B"].startswith("tcn")
    ]
    assert len(tests) == 18 and all(float(r["To"]) < 0 and float(r["p"]) < 0.01 for r in tests if "phonemes" in r["A"])
    assert len(table(run / "tables/maps.csv")) == 4
    assert Recogniser.load(run, "tcn-seen-phonemes").system.model.layers.input.out_channels == 13
    main(["report", str(run), "--out", str(tmp_path / "merged")])
    assert len(table(tmp_path / "merged/summary.csv")) == 16
    assert {row["part"] for row in table(tmp_path / "merged/ranking.csv")} == set(about(run)["parts"])
    with pytest.raises(InputError, match="all the models must share"):
        train("experiment=compare", "compare.models=['tcn corpus.talkers=2']")


def test_overrides_reach_the_models_that_have_them_and_a_failed_part_loses_no_other(toy, tmp_path, monkeypatch):
    for name in toy.rows:
        toy.rows[name] = toy.rows[name].rpartition(",")[0] + (",test\n" if "cy" in name else ",train\n")
    overrides = (
        "training.epochs=1",
        "model.width=0.1",
        "corpus.speakers=[ann,cy]",
        "corpus.train_share=0.5",
        "compare.shares=0.01",
    )
    monkeypatch.setattr("sys.argv", ["lipnet-visemes"])
    command = [
        "train",
        *toy.overrides(),
        "experiment=compare",
        "compare.models=[monophone,tcn]",
        "compare.maps=false",
        *overrides,
    ]
    with pytest.raises(SystemExit, match="lacks what these jobs were to give: monophone-unseen-1, tcn-unseen-1"):
        main([*command, f"out={tmp_path / 'run'}"])
    assert [row["Speakers"] for row in table(tmp_path / "run/tables/systems.csv")] == ["unseen"] * 2
    part = tmp_path / "run/parts/tcn-unseen"
    assert len(table(part / "training.csv")) == 1 and about(part)["utterances"]["train"] == 10
