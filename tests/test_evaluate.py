"""`evaluate`, and the report that ranks a sweep's runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from builders import Toy, about, table, word_error

import lipnet_visemes as lv
from lipnet_visemes.cli.main import main
from lipnet_visemes.scoring.alignment import align


@pytest.fixture(scope="module")
def trained(train, tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("toy"))
    return toy, train(*toy.overrides(), "features.zscore=speaker")


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(run, *arguments, out="scores"):
        assert main(["evaluate", str(run), *arguments, f"out={tmp_path / out}", f"cache={tmp_path / 'cache'}"]) == 0
        return tmp_path / out

    return evaluate


@pytest.mark.parametrize("names_the_corpus", [True, False])
def test_on_its_own_test_set_a_run_gets_its_own_results(trained, evaluate, names_the_corpus):
    toy, run = trained
    scores = evaluate(run, *toy.overrides()[: 2 * names_the_corpus])
    for name in "results.csv", "hypotheses.csv", "words.csv", "confusions/monophone-bear-viseme.csv":
        assert table(scores / name) == table(run / name)
    assert "Viseme confusions of monophone-bear" in (scores / "report.html").read_text()


def test_without_a_test_set_all_is_scored_but_what_was_trained_on(trained, evaluate, write):
    toy, run = trained
    rows = [
        f"x{name},dee,{row.split(',')[2]},{toy.folder / name}.npy" for name, row in toy.rows.items() if "cy" in name
    ]
    manifest = write("other.csv", "\n".join(["id,speaker,text,path", *rows, "lost,dee,bee far,absent.npy"]))
    scores = evaluate(run, "corpus=manifest", "--system", "phonemes", f"corpus.root={manifest}")
    hypotheses = {row["id"]: row for row in table(scores / "hypotheses.csv")}
    assert sorted(hypotheses) == ["lost", *(f"xcy_{n}" for n in range(15, 20))] and not hypotheses["lost"]["text"]
    expected = lv.load(run, "phonemes", "new").transcribe([toy.folder / f"cy_{n}.npy" for n in range(15, 20)])
    assert [hypotheses[f"xcy_{n}"]["text"].split() for n in range(15, 20)] == [
        [w.text for w in words] for words in expected
    ]
    assert {row["protocol"] for row in table(scores / "results.csv")} == {"unseen"}
    assert "trained on them: xcy_0" in about(scores)["notes"][0]


def test_from_python_on_arrays(trained, tmp_path):
    toy, run = trained
    names = [name for name, row in toy.rows.items() if row.endswith("test\n")]
    texts, speakers = [toy.rows[name].split(",")[2] for name in names], [name.split("_")[0] for name in names]
    corpus = lv.Corpus.from_arrays(
        [np.load(toy.folder / f"{name}.npy") for name in names], texts, speakers, ["test"] * 15
    )
    assert lv.load(run, cache=tmp_path).evaluate(corpus, tmp_path / "scores").results.equals(lv.load(run).results)


@pytest.mark.parametrize("model", ["monophone", "triphone", "hybrid", "tcn"])
def test_a_format_3_run_gets_the_words_that_it_got(evaluate, model):
    run = Path(__file__).parent / f"stored/format3-{model}"
    scores = evaluate(run, "corpus=demo", "corpus.talkers=1", "corpus.sentences=60")
    assert table(scores / "hypotheses.csv") == table(run / "hypotheses.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=tcn"], "model does not apply"),
        (["corpus=demo", "corpus.talkers=1", "corpus.sentences=20"], "training data is features 10 wide"),
        (["--system", "lee"], "has no system 'lee'"),
    ],
)
def test_what_cannot_be_scored_is_refused(trained, evaluate, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(trained[1], *arguments)
    assert not (tmp_path / "scores").exists()


def test_the_run_itself_is_never_replaced(trained):
    with pytest.raises(SystemExit, match="holds a run made with other settings"):
        main(["evaluate", str(trained[1]), f"out={trained[1]}"])


@pytest.mark.slow
def test_a_sweep_is_ranked_on_validation_with_its_seeds_together(toy, train, tmp_path):
    rng, runs = np.random.default_rng(0), {}
    for name in toy.rows:
        toy.put(name, np.load(toy.folder / f"{name}.npy") + rng.normal(0, 1, (1, 10)))
    for zscore in "global", "centred":
        for seed in 0, 1, 2:
            settings = f"features.zscore={zscore}", f"seed={seed}", "corpus.train_share=0.6", "features.deltas=0"
            run = train(*toy.overrides(), "experiment=recognise", *settings)
            runs[zscore, seed] = shutil.copytree(run, tmp_path / f"runs/{zscore}{seed}")
    first, second = lv.merge_runs(tmp_path / "runs", tmp_path / "report").to_dict("records")
    assert first["Validation error"] < second["Validation error"] and first["Seeds"] == second["Seeds"] == 3
    errors = {}
    for row in first, second:
        of_setting = [runs[row["features.zscore"], seed] for seed in range(3)]
        rates = list(map(word_error, of_setting))
        assert [row["Test error"], row["Test s.d."]] == pytest.approx([np.mean(rates), np.std(rates, ddof=1)])
        texts = [
            [[x[key].split() for x in table(run / "hypotheses.csv")] for key in ("reference", "text")]
            for run in of_setting
        ]
        errors[row["Rank"]] = sum(align(*pair).by_utterance()[:, 1:].sum(1) for pair in texts)
    exact = scipy.stats.permutation_test(
        (errors[2] - errors[1],), np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert second["p"] == pytest.approx(exact.pvalue) and second["Against rank"] == "1"
    assert second["Significant"] == ("yes" if exact.pvalue < 0.05 else "no")
    assert second["Test difference"] == pytest.approx(second["Test error"] - first["Test error"])
    assert (tmp_path / "report/against-features_zscore.pdf").is_file() and not list(tmp_path.glob("report/*seed*"))
