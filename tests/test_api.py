"""`import lipnet_visemes as lv`."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from builders import WORDS, table, word_error
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from plugins_of_a_user import Net

import lipnet_visemes as lv
from lipnet_visemes import plugins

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
    run, command = lv.train(corpus, **keywords), train(*toy.overrides()[:2], *overrides, learns=True)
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
        ({"experiment": "recognise", "size": 4}, "learns no map"),
        ({"units": {"lips": ["p", "b"]}}, "give VisemeMap"),
        ({"encoder": lambda: None}, "from a lambda"),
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
    with pytest.raises(lv.InputError, match="needs an id and a speaker"):
        lv.Corpus.from_arrays([np.zeros((9, 2))] * 2, ["a", "b"], pd.Series(["ann", None]))
    with pytest.raises(lv.InputError, match="1: its text is"):
        lv.Corpus.from_arrays([np.zeros((9, 2))] * 2, pd.Series(["a", None]))
    with pytest.raises(lv.InputError, match="frame_rate must be"):
        lv.Corpus.from_arrays([np.zeros((9, 2))], ["a"], frame_rate=0)


def test_tensors_and_numpys_numbers_are_taken():
    tensor = torch.ones(9, 2, dtype=torch.bfloat16, requires_grad=True)
    (utterance,) = lv.Corpus.from_arrays([tensor], ["a"], "ann").utterances
    assert utterance.speaker == "ann" and utterance.load().values.sum() == 18
    assert lv.Ctc(network=partial(Net, hidden=np.int64(8))).factory().keywords == {"hidden": 8}
    assert lv.Monophone(states=np.int64(2)).states == 2


def test_two_models_of_one_kind_stay_apart_in_a_comparison(corpus):
    models = [lv.Monophone(mixtures=1, passes=1, start="flat"), lv.Monophone(**QUICK)]
    run = lv.train(
        corpus, experiment="compare", compare={"models": models, "protocols": "seen", "shares": [], "maps": False}
    )
    expected = {f"monophone{n}": word_error(run.folder / f"parts/monophone{n}-seen") for n in (1, 2)}
    assert run.word_errors.set_index("system")["word_error"].to_dict() == pytest.approx(expected)


def test_plugins_that_differ_only_inside_never_share_a_run(corpus):
    def closure(step):
        return lambda evidence, size: {n: evidence.phonemes[n::step] for n in range(step)}

    class Private:
        def __init__(self, step):
            self._step = step

        def __call__(self, evidence, size):
            return closure(self._step)(evidence, size)

    redefined = [
        eval(f"lambda e, size: {{n: e.phonemes[n::{n}] for n in range({n})}}", {"__name__": "__main__"}) for n in (6, 7)
    ]
    model = lv.Monophone(mixtures=1, passes=1)
    runs = [
        lv.train(corpus, "experiment.published=none", model=model, clusterer=x)
        for x in (closure(2), closure(3), Private(4), Private(5), *redefined)
    ]
    assert [len(lv.load(run.folder).maps["learned"]) for run in runs] == [2, 3, 4, 5, 6, 7]


def test_the_callbacks_that_were_given_say_what_happened(corpus):
    stop = EarlyStopping("validation/word_error", min_delta=200, patience=2)
    save = ModelCheckpoint("saved", monitor="validation/word_error")
    run = lv.train(corpus, model=lv.Monophone(**QUICK), callbacks=[stop, save], size=None)
    assert stop.stopped_epoch == 2 and len(table(run.folder / "training.csv")) == 6
    assert Path(save.best_model_path).is_file() and len(list(Path("saved").iterdir())) == 2
    with pytest.raises(lv.InputError, match="validation/word_error"):
        lv.train(corpus, callbacks=[EarlyStopping("val_loss")])


def test_a_script_with_no_main_guard_is_not_trained_again(write, monkeypatch):
    script = write("unguarded.py", "import lipnet_visemes as lv\nlv.train(None)\nclass Net: pass")
    monkeypatch.syspath_prepend(script.parent)
    with pytest.raises(lv.InputError, match="would train again"):
        plugins.find("unguarded.Net", ["unguarded"])
