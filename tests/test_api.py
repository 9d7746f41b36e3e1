"""`import lipnet_visemes as lv`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from builders import WORDS, table, word_error

import lipnet_visemes as lv

QUICK = {"mixtures": 2, "passes": [6, 3]}


@pytest.fixture
def corpus(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    toy.overrides()
    return lv.read_corpus("manifest", toy.folder)


def test_the_import_alone_loads_no_library():
    program = "import sys, lipnet_visemes; print({'numpy', 'torch', 'pandas', 'hydra'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
    assert all(getattr(lv, name).__doc__ for name in lv.__all__)


@pytest.mark.parametrize(
    ("overrides", "keywords"),
    [
        (
            ["model.states=2", "features.deltas=1", "seed=4"],
            {"model": lv.Monophone(states=2), "features": {"deltas": 1}, "seed": np.int64(4)},
        ),
        (
            [
                "experiment=recognise",
                "model=triphone",
                "model.rounds=1",
                "model.mmi=0",
                "units=[phonemes,lee]",
                "validation.folds=2",
            ],
            {
                "experiment": "recognise",
                "model": lv.Triphone(rounds=1, mmi=0),
                "units": ("phonemes", "lee"),
                "validation": {"folds": 2},
            },
        ),
        (
            ["experiment=recognise", "model=tcn", "model.width=0.1", "training.epochs=2", "corpus.test_speakers=[cy]"],
            {
                "experiment": "recognise",
                "model": lv.Tcn(width=0.1),
                "training": {"epochs": 2},
                "split": {"test_speakers": ["cy"]},
            },
        ),
    ],
    ids=["monophone", "triphone", "tcn"],
)
@pytest.mark.slow
def test_train_does_what_the_command_does(toy, corpus, train, overrides, keywords):
    run, command = lv.train(corpus, **keywords), train(*toy.overrides()[:2], *overrides)
    for name in "results.csv", "validation.csv", "training.csv", "hypotheses.csv":
        assert table(run.folder / name) == table(command / name)
    settings = (yaml.safe_load((folder / "config.yaml").read_text()) for folder in (run.folder, command))
    assert len({str(x | {"out": None, "cache": None}) for x in settings}) == 1
    pd.testing.assert_frame_equal(run.results, pd.read_csv(command / "results.csv"))
    assert run.word_errors["word_error"][0] == pytest.approx(word_error(command))


def test_an_experiments_recipe_yields_only_to_arguments_that_were_given(corpus):
    study = {"folds": 3, "protocols": ["SSD"]}
    run = lv.train(corpus, experiment="bear2018", model=lv.Monophone(passes=(6, 4), states=2), study=study)
    model = yaml.safe_load((run.folder / "config.yaml").read_text())["model"]
    assert (model["mixtures"], model["passes"], model["states"]) == ([1, 2, 5], [6, 4], 2)


def test_arrays_in_memory_give_what_their_files_give(toy, corpus):
    ids, speakers, texts, files, splits = zip(*(row.strip().split(",") for row in toy.rows.values()), strict=True)
    arrays = [np.load(toy.folder / name) for name in files]
    in_memory = lv.Corpus.from_arrays(
        arrays, [text.upper() for text in texts], speakers, splits, ids, pronunciations=WORDS
    )
    run, expected = (lv.train(data, model=lv.Monophone(**QUICK)) for data in (in_memory, corpus))
    pd.testing.assert_frame_equal(run.results, expected.results)
    assert run.maps == expected.maps and ["b", "p"] in run.maps["bear"].values()

    opened, row = lv.load(run.folder, "phonemes", "cy"), run.hypotheses.query("map == 'phonemes'").iloc[-1]
    for clip in toy.folder / f"{row.id}.npy", arrays[ids.index(row.id)]:
        assert " ".join(word.text for word in opened.transcribe([clip])[0]) == row.text
    hits = run.results.query("map == 'phonemes' and unit == 'word'")["H"].sum()
    assert np.trace(opened.confusions("word")) == hits


def test_ids_and_words_that_look_like_numbers_stay_text(toy, corpus):
    rng, names = np.random.default_rng(0), ["007", "NA", "=1", "1e3", "-2"]
    texts = [["null", "nan"][n % 2] for n in range(25)]
    arrays = [rng.normal(n % 2, 0.1, (40, 3)).cumsum(0) for n in range(25)]
    ids, splits = [*names, *map(str, range(20))], ["test"] * 5 + ["train"] * 20
    data = lv.Corpus.from_arrays(arrays, texts, ["01"] * 25, splits, ids)
    hypotheses = lv.train(data, experiment="recognise", model=lv.Monophone(mixtures=1)).hypotheses
    assert sorted(hypotheses["id"]) == sorted(names) and set(hypotheses["speaker"]) == {"01"}
    assert set(hypotheses["reference"]) == {"null", "nan"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sede": 1}, "the nearest is seed"),
        ({"features": {"delta": 1}}, "the nearest is features.deltas"),
        ({"model": lv.Triphone}, "a model is a name or an object"),
        ({"model": "tripone"}, "triphone"),
        ({"split": {"root": "elsewhere"}}, "give that to read_corpus"),
        ({"callbacks": [print]}, "must be Lightning's Callback"),
        ({"training": "ctc"}, "does not train model=monophone"),
        ({"logger": "cvs"}, "csv, tensorboard"),
    ],
)
def test_mistakes_are_named(corpus, keywords, message):
    with pytest.raises(lv.InputError, match=message):
        lv.train(corpus, **keywords)


def test_mistakes_in_a_corpus_are_named():
    with pytest.raises(lv.InputError, match=r"the nearest is corpus\.root"):
        lv.read_corpus("manifest", rot="a")
    with pytest.raises(lv.InputError, match="texts must be a list with an item for each of the 2 arrays"):
        lv.Corpus.from_arrays([np.zeros((9, 2))] * 2, ["a"])
    with pytest.raises(lv.InputError, match="the split is 'tset'"):
        lv.train(lv.Corpus.from_arrays([np.zeros((9, 2))], ["a"], splits=["tset"]))
