"""A user's network, encoder, clusterer and reader."""

import json
import runpy
import shutil
from functools import partial
from pathlib import Path

import plugins_of_a_user
import pytest
import torch
from builders import about, table, word_error
from plugins_of_a_user import Dealt, Net

import lipnet_visemes as lv
from lipnet_visemes.cli.main import main
from lipnet_visemes.recogniser.recogniser import Recogniser

MINE = "plugins_of_a_user"
NET = f"model.network._target_={MINE}.Net", "training.epochs=12", "training.batch_size=4", "training.learning_rate=0.02"
DEMO = "experiment=recognise", "corpus.talkers=1", "corpus.sentences=40", "corpus.vocabulary=8", "model.mixtures=1"
SMALL_TRIPHONES = "model.triphones.rounds=1", "model.triphones.mixtures=1", "model.triphones.monophone_mixtures=2"


@pytest.mark.parametrize("model", [["model=ctc"], ["model=hybrid", *SMALL_TRIPHONES]], ids=["ctc", "hybrid"])
def test_a_network_learns_and_opens_only_when_trusted(toy, train, capsys, model):
    run = train(*toy.overrides()[:2], "experiment=recognise", *model, *NET, "model.network.hidden=32")
    assert word_error(run) < 35  # bee and pea look alike
    rows = [row for row in table(run / "hypotheses.csv") if row["speaker"] == "cy"]
    command = ["transcribe", str(run), *(str(toy.folder / f"{row['id']}.npy") for row in rows), "--speaker", "cy"]
    for trust in [], ["--trust", "plugins_of_a"]:
        with pytest.raises(SystemExit, match=f"--trust {MINE}"):
            main([*command, *trust])
    capsys.readouterr()
    main([*command, "--trust", MINE])
    assert capsys.readouterr().out.splitlines() == [f"{row['id']} {row['text']}" for row in rows]
    assert lv.load(run, trust=MINE).recogniser.system.model.layers.layers[0].out_channels == 32


@pytest.mark.parametrize(
    "name", ["planted.Net", "lipnet_visemes.networks.tcn.torch.save", "lipnet_visemes.store.files.write_json"]
)
def test_an_edited_run_imports_and_calls_nothing(tmp_path, write, monkeypatch, name):
    run = shutil.copytree(Path(__file__).parent / "stored/format3-tcn", tmp_path / "run")
    model = json.loads((path := run / "models/tcn-phonemes.json").read_text())
    del model["network"]["recipe"]
    path.write_text(json.dumps(model | {"network": model["network"] | {"class": name, "arguments": {}}}))
    monkeypatch.syspath_prepend(write("planted.py", "raise AssertionError('imported')").parent)
    with pytest.raises(lv.InputError, match=f"the run (needs|names) {name}"):
        Recogniser.load(run)


def test_a_class_that_cannot_be_imported_is_trusted_as_itself(toy, tmp_path):
    class InANotebook(Net):
        pass

    toy.overrides()
    corpus, clip = lv.read_corpus("manifest", toy.folder), toy.folder / "ann_19.npy"
    settings = {"training": {"epochs": 1}, "out": tmp_path / "run", "cache": tmp_path / "cache"}
    run = lv.train(
        corpus, experiment="recognise", model=lv.Ctc(network=partial(InANotebook, hidden=4), name="mine"), **settings
    )
    assert set(run.results["system"]) == {"mine"}
    assert run.transcribe([clip]) == lv.load(run.folder, trust=InANotebook).transcribe([clip])


def test_an_encoder_is_fitted_on_training_clips_and_is_saved(train):
    run = train(*DEMO, "features=custom", f"features.encoder._target_={MINE}.Blocks", "features.encoder.gain=2")
    assert word_error(run) < 40 and about(run)["dimensions"] == 36
    with pytest.raises(lv.InputError, match=f"--trust {MINE}"):
        Recogniser.load(run)
    recogniser = Recogniser.load(run, trust=[MINE])
    assert recogniser.front_end.encoder.module.clips == about(run)["utterances"]["train"] == 32
    (words,) = recogniser.transcribe([run / "examples/synthetic1_005.npz"])
    assert " ".join(word.text for word in words) == table(run / "hypotheses.csv")[0]["text"]


@pytest.mark.parametrize("kind", ["Net", "Blocks"])
def test_a_run_refuses_a_plugin_that_now_computes_something_else(train, monkeypatch, kind):
    encoder = f"features.encoder._target_={MINE}.Blocks"
    run = train(*DEMO[:-1], *([DEMO[-1], encoder] if kind == "Blocks" else ["model=ctc", NET[0], "training.epochs=1"]))
    plugin = getattr(plugins_of_a_user, kind)
    forward, build = plugin.forward, plugin.__init__

    def with_another_layer(self, *arguments, **keywords):
        build(self, *arguments, **keywords)
        self.added = torch.nn.Linear(2, 2)

    monkeypatch.setattr(plugin, "forward", lambda *arguments: forward(*arguments) * 1.0001)
    for trust in plugins_of_a_user, f"{MINE}.{kind}":
        (words,) = lv.load(run, trust=trust).transcribe([run / "examples/synthetic1_005.npz"])
        assert " ".join(word.text for word in words) == table(run / "hypotheses.csv")[0]["text"]
    with pytest.raises(lv.InputError, match="trust takes your modules"):
        Recogniser.load(run, trust=[True])
    monkeypatch.setattr(plugin, "forward", lambda *arguments: -forward(*arguments))
    with pytest.raises(lv.InputError, match=f"{kind} has changed .* other output"):
        Recogniser.load(run, trust=[MINE])
    monkeypatch.setattr(plugin, "__init__", with_another_layer)
    with pytest.raises(lv.InputError, match=f"{kind} has changed .*added.weight"):
        Recogniser.load(run, trust=[MINE])


def test_an_edited_encoder_is_not_read_from_the_cache(train, write, monkeypatch, tmp_path):
    source = f"import {MINE} as base\nclass Encoder(base.Blocks):\n"
    source += "    def forward(self, clip):\n        return super().forward(clip)[:, :WIDTH]\n"
    monkeypatch.syspath_prepend(write("edited.py", source + "WIDTH = 12").parent)
    settings = *DEMO, "features.encoder._target_=edited.Encoder"
    first = train(*settings)
    assert about(first)["dimensions"] == 36
    monkeypatch.setattr("edited.WIDTH", 5)
    assert about(train(*settings))["dimensions"] == 15
    write("edited.py", source + "WIDTH = 5  # and saved")
    with pytest.raises(lv.InputError, match="other code"):
        train(*settings, f"out={first}")


def test_a_clusterers_maps_are_trained_beside_bears(toy, train, write):
    run = train(
        *toy.overrides(),
        f"callbacks.clustering.method._target_={MINE}.Dealt",
        "callbacks.clustering.size=[3,4]",
        "experiment.published=none",
    )
    assert [system["map"] for system in about(run)["systems"]] == ["phonemes", "learned-3", "learned-4", "bear"]
    assert lv.load(run).maps["learned-3"] == {
        "pile0": ["aa", "iy", "r"],
        "pile1": ["b", "m", "t"],
        "pile2": ["f", "p", "uw"],
    }
    as_a_file = train(
        *toy.overrides(), "experiment=recognise", f"units={write('same.csv', (run / 'maps/learned-4.csv').read_text())}"
    )
    assert word_error(run, "learned-4") == word_error(as_a_file, "same")
    by_function = train(*toy.overrides(), f"callbacks.clustering.method._target_={MINE}.vowels_apart")
    assert lv.load(by_function).maps["learned"]["vowel"] == ["aa", "iy", "uw"]


def test_a_size_alone_joins_those_that_look_alike(toy, train):
    visemes = lv.load(train(*toy.overrides(), "callbacks.clustering.size=8")).maps["learned"]
    assert len(visemes) == 8 and ["b", "p"] in visemes.values()


def test_a_readers_corpus_gives_what_the_manifest_gives(toy, train, tmp_path):
    settings = "experiment=recognise", *toy.overrides()[2:]
    run = train(f"corpus._target_={MINE}.read", f"corpus.root={toy.folder}", "corpus.speakers=[ann,cy]", *settings)
    expected = train(*toy.overrides(), *settings, "corpus.speakers=[ann,cy]")
    assert table(run / "results.csv") == table(expected / "results.csv") and about(run)["corpus"] == "mine"
    with pytest.raises(SystemExit, match=f"--trust {MINE}"):
        main(["export", str(run), "--out", str(tmp_path / "export")])
    assert main(["export", str(run), "--out", str(tmp_path / "export"), "--trust", MINE]) == 0


@pytest.mark.parametrize(
    "model",
    [
        lv.Triphone(rounds=1, mixtures=1, mmi=0, monophone_mixtures=2),
        lv.Ctc(network=Net),
        lv.Hybrid(network=Net, triphones=lv.Triphone(rounds=1, mixtures=1, monophone_mixtures=2)),
    ],
    ids=lambda model: model.name,
)
@pytest.mark.slow
def test_the_study_takes_any_model_and_clusterer(toy, tmp_path, model):
    toy.overrides()
    training = {} if model.name == "triphone" else {"epochs": 10, "batch_size": 3, "learning_rate": 0.03}
    run = lv.train(
        lv.read_corpus("manifest", toy.folder, speakers=["ann", "bob"]),
        experiment="bear2018",
        model=model,
        training=training,
        clusterer=Dealt(),
        size=8,
        study={"folds": 3, "protocols": ["SSD", "DSD&D"]},
        out=tmp_path / "run",
        cache=tmp_path / "cache",
    )
    errors = run.word_errors.set_index(["system", "protocol", "map"])["word_error"][model.name]
    assert set(errors.index) == {("SSD", "learned"), ("DSD&D", "learned"), ("reference", "bear")}
    assert errors["SSD", "learned"] < 50 and run.maps["learned-ann"]["pile0"] == ["aa", "uw"]
    (words,) = lv.load(run.folder, speaker="ann", trust=MINE).transcribe([toy.folder / "cy_0.npy"])
    assert {word.text for word in words} & set(toy.rows["cy_0"].split(",")[2].split())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=ctc", f"model.network._target_={MINE}.Pooled"], r"Pooled returned shape .*\(batch, frames, outputs\)"),
        (["model=ctc", f"model.network._target_={MINE}.Blocks"], r"built as .*Blocks\(shape=, outputs=\)"),
        (["model=ctc", *NET, "model.network.hiden=3"], "Net takes no such argument"),
        (["model=ctc", "model.network._target_=absent.Net"], "cannot be imported: No module named 'absent'"),
        (["model=hybrid", *NET, "model.width=2"], "give yours model.network.width"),
        (["model=tcn", *NET], "goes into model=ctc or model=hybrid"),
        ([f"features.encoder._target_={MINE}.OneRow"], r"shape \(1, 3\) for \d+ frames.*\(frames, dimensions\)"),
        ([f"features.encoder._target_={MINE}.Forgetful"], "register_buffer"),
        ([f"features.encoder._target_={MINE}.Dealt"], "must be a torch.nn.Module"),
        (["features=custom"], "features.encoder._target_"),
        (["callbacks.clustering.size=1"], "from 2"),
    ],
)
def test_a_plugin_that_does_not_fit_is_told_what_was_expected(train, overrides, message):
    with pytest.raises(lv.InputError, match=message):
        train("corpus.talkers=1", "corpus.sentences=10", "corpus.vocabulary=4", *overrides)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ([["a"], ["b"]], "not a list"),
        ({"v": "a b"}, "but it gave 'v'"),
        ({"v": ["a"]}, "are missing: b"),
        ({"v": ["a", "b"], "w": ["b"]}, "more than once: b"),
        ({"v": [0, 1]}, "not among evidence.phonemes: 0, 1"),
    ],
)
def test_what_a_clusterer_returns_is_checked(result, message):
    from lipnet_visemes.visemes.clusterers import as_map

    with pytest.raises(lv.InputError, match=message):
        as_map("learned", result, ["a", "b"])


def test_what_a_reader_returns_is_checked(train):
    with pytest.raises(lv.InputError, match=r"must return a lipnet_visemes\.Corpus, not a Dealt"):
        train(f"corpus._target_={MINE}.Dealt")


@pytest.mark.parametrize(("name", "most"), [("network", 40), ("encoder", 30), ("clusterer", 30), ("corpus", 10)])
@pytest.mark.slow
def test_the_examples(tmp_path, monkeypatch, name, most):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    script = Path(__file__).parent.parent / f"examples/{name}.py"
    monkeypatch.chdir(tmp_path)
    runpy.run_path(script, run_name="__main__")
    errors = lv.load(tmp_path / f"runs/example-{name}").word_errors.query("map != 'learned-4'")
    assert errors["word_error"].max() < most
