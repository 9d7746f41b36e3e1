"""Whole runs on a small manifest of stored features."""

import errno
import itertools
from pathlib import Path

import numpy as np
import pytest
from builders import Toy, about, table, word_error
from safetensors.numpy import load_file

from lipnet_visemes.cli.main import main
from lipnet_visemes.defaults import CONF
from lipnet_visemes.errors import InputError
from lipnet_visemes.recogniser.recogniser import Recogniser


def learned(run):
    files = [*run.glob("models/*"), *run.glob("maps/*"), run / "confusions/held-out-phonemes.csv"]
    files += [run / f"map-{name}.csv" for name in ("places", "merges", "poses")]
    return {p.name: p.read_bytes() for p in [*files, run / "validation.csv", run / "weights.csv", run / "training.csv"]}


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("features.zscore=speaker", "corpus.max_per_speaker=16"),
        ("model=triphone", "model.rounds=1", "model.mmi=1", "validation.folds=2", "features=hilda", "copies.count=1"),
    ],
)
@pytest.mark.slow
def test_noise_in_place_of_the_test_data_changes_nothing_learned(toy, train, options):
    before = train(*toy.overrides(), "experiment.published=none", *options, learns=True)
    rng = np.random.default_rng(1)
    for name in [name for name, row in toy.rows.items() if row.endswith("test\n")]:
        toy.put(name, rng.normal(9, 50, (rng.integers(60, 90), 10)), "quite other words", "test")
    after = train(*toy.overrides(), "experiment.published=none", *options, learns=True)
    assert learned(after) == learned(before)
    assert word_error(before) < 30 and word_error(after) >= 100


@pytest.mark.slow
def test_noise_in_place_of_test_pictures_changes_no_aam(train, tmp_path):
    from lipnet_visemes.corpora import demo

    rng, runs = np.random.default_rng(0), []
    for noisy in False, True:
        rows = ["id,speaker,text,path,split"]
        for u in (corpus := demo.read(1, 20)).utterances:
            mouth, spoil = u.load(), noisy and u.side == "test"
            frames = rng.integers(0, 255, mouth.frames.shape, np.uint8) if spoil else mouth.frames
            np.savez(
                tmp_path / u.id, frames=frames, landmarks=mouth.landmarks + spoil * rng.random(mouth.landmarks.shape)
            )
            rows.append(f"{u.id},{u.speaker},{' '.join(u.words)},{u.id}.npz,{u.side}")
        (tmp_path / "manifest.csv").write_text("\n".join(rows))
        (tmp_path / "lexicon").write_text("\n".join(f"{w} {' '.join(p[0])}" for w, p in corpus.pronunciations.items()))
        files = f"corpus.root={tmp_path}", f"language.lexicon={tmp_path}/lexicon", f"cache={tmp_path}/{noisy}"
        runs.append(
            train(
                "corpus=manifest",
                *files,
                "model.mixtures=1",
                "model.passes=3",
                "features=combined",
                "experiment.published=none",
                learns=True,
            )
        )
    assert learned(runs[0]) == learned(runs[1])
    assert table(runs[0] / "hypotheses.csv") != table(runs[1] / "hypotheses.csv")


def test_bad_items_are_named_and_never_reach_a_result(toy, train):
    clean = train(*toy.overrides(), "experiment=recognise")
    fine = np.load(toy.folder / "ann_0.npy")
    spoiled = fine.copy()
    spoiled[3, 1] = np.nan
    cases = {
        "nan": (spoiled, "bee", "feature 1 of frame 3 is not finite"),
        "short": (fine[:1], "bee far", "frames at 50 a second"),
        "wide": (np.hstack([fine, fine]), "bee", "features 20 wide"),
        "missing": (None, "bee", "there is no such file"),
    }
    for side in "train", "test":
        for name, (values, text, _) in cases.items():
            toy.put(f"ann_{side}{name}", None if values is None else values + len(side), text, side)
    toy.put("ann_unknown", fine, "bee qqzx", "train")
    toy.put("ann_silent", fine, "", "train")
    toy.put("ann_blank", fine + 1, "", "test")
    toy.put("ann_copy", np.load(toy.folder / "bob_19.npy"), "bee", "train")
    toy.put("ann_sentinel", np.where(np.isnan(spoiled), -9999, spoiled), "bee", "train")
    run = train(*toy.overrides(), "experiment=recognise")
    problems = {row["id"]: row for row in table(run / "problems.csv")}
    assert "same data as bob_19" in problems["ann_copy"]["cause"] and "9999" in problems["ann_sentinel"]["cause"]
    assert len(problems) == 13 and "lexicon lacks 'qqzx'" in problems["ann_unknown"]["cause"]
    for side, action in ("train", "skipped"), ("test", "counted as deletions"):
        for name, (*_, cause) in cases.items():
            assert problems[f"ann_{side}{name}"]["action"] == action and cause in problems[f"ann_{side}{name}"]["cause"]
    before, after = (table(folder / "results.csv")[0] for folder in (clean, run))
    assert [int(after[key]) - int(before[key]) for key in "NHDSI"] == [5, 0, 5, 0, 0]
    assert table(run / "validation.csv") == table(clean / "validation.csv")


def test_a_starved_phone_is_named(toy, train):
    toy.put("ann_rare", np.load(toy.folder / "ann_0.npy"), "she", "train")
    run = train(*toy.overrides(), "experiment=recognise")
    assert any("Starved" in note and "sh (seen 1 times)" in note for note in about(run)["notes"])
    assert all(np.isfinite(x).all() for x in load_file(run / "models/monophone-phonemes.safetensors").values())


def test_nothing_usable_gives_the_causes(toy, train, write):
    with pytest.raises(InputError, match=r"there are 0\n  ann_0: unknown word"):
        train(*toy.overrides(), f"language.lexicon={write('lexicon', 'other ah dh er')}")


def test_a_run_is_never_overwritten_by_a_different_one(toy, train, tmp_path):
    settings = *toy.overrides(), "experiment=recognise", f"out={tmp_path / 'runs/a'}"
    run = train(*settings)
    (run / "mine.txt").write_text("kept")
    results = (run / "results.csv").read_bytes()
    with pytest.raises(InputError, match="other settings"):
        train(*settings, "seed=1")
    with pytest.raises(InputError, match="exists and is not a run"):
        train(*settings, f"out={tmp_path}")
    train(*settings)
    toy.put("bob_19", np.ones((50, 10)))
    with pytest.raises(InputError, match="other data"):
        train(*settings)
    assert ((run / "results.csv").read_bytes(), (run / "mine.txt").read_text()) == (results, "kept")
    assert list(run.parent.iterdir()) == [run]


def test_published_and_own_maps_train_together(toy, train, write):
    map_file = write("mine.csv", "viseme,phonemes\n<b>$\\x$,b p\n=vowel,iy aa uw\n")
    run = train(
        *toy.overrides(),
        "experiment=recognise",
        f"units=[fisher,{map_file}]",
        f"callbacks.evaluation.score_map={map_file}",
    )
    assert {row["map"] for row in table(run / "results.csv")} == {"fisher", "mine"}
    assert (run / "maps/mine.csv").read_text().splitlines()[2:] == ["'=vowel,aa iy uw", "gar,f m r t"]
    assert "The map mine leaves out f, m, r, t, which go to gar." in about(run)["notes"]
    assert "&lt;b&gt;$\\x$" in (run / "report.html").read_text()
    assert about(run)["systems"][0]["homophenes"] == [["bee", "pea"]]


def test_gradient_training_matches_em(toy, train):
    em = train(*toy.overrides(), "experiment=recognise")
    gradient = train(*toy.overrides(), "experiment=recognise", "training=gradient", "training.batch_size=2")
    curves = [[float(row["log_likelihood"]) for row in table(run / "training.csv")] for run in (em, gradient)]
    assert curves[1][-1] - curves[0][0] > 0.7 * (curves[0][-1] - curves[0][0])
    assert word_error(gradient) < word_error(em) + 10


def test_isolated_words_come_one_at_a_time(tmp_path, train):
    run = train(*Toy(tmp_path, (1, 2)).overrides(), "experiment=recognise")
    assert about(run)["grammar"] == "isolated"
    for row in table(run / "hypotheses.csv"):
        assert row["text"] == row["reference"] or {row["text"], row["reference"]} == {"bee", "pea"}


def test_an_arpa_file_sets_the_vocabulary(toy, train, write):
    arpa = write("lm", "\\data\\\nngram 1=5\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 be\n-1 far\n-1 qqzx\n\\end\\\n")
    run = train(*toy.overrides(), "experiment=recognise", f"language.arpa={arpa}")
    assert {word for row in table(run / "hypotheses.csv") for word in row["text"].split()} == {"be", "far"}
    assert "never output: qqzx." in about(run)["notes"][0] and "words: bee, moo, pea, two." in about(run)["notes"][1]


def test_unseen_speakers_and_their_zscores(toy, train, capsys):
    run = train(*toy.overrides(), "experiment=recognise", "corpus.test_speakers=[cy]", "features.zscore=speaker")
    assert {(row["protocol"], row["test_speaker"]) for row in table(run / "results.csv")} == {("unseen", "cy")}
    assert {(r["protocol"], r["test_speaker"]) for r in table(run / "validation.csv")} == {
        ("unseen", "ann"),
        ("unseen", "bob"),
    }
    rows = table(run / "hypotheses.csv")
    command = ["transcribe", str(run), *(str(toy.folder / f"{row['id']}.npy") for row in rows)]
    with pytest.raises(SystemExit, match="--speaker: ann, bob; or new"):
        main(command)
    capsys.readouterr()
    main([*command, "--speaker", "new"])
    assert capsys.readouterr().out.splitlines() == [f"{row['id']} {row['text']}" for row in rows]


def test_a_given_validation_set_is_never_trained_on(toy, train):
    for name in "ann_0", "bob_0", "bob_1":
        toy.rows[name] = toy.rows[name].replace(",train", ",dev")
    before = train(*toy.overrides(), "experiment=recognise")
    toy.put("bob_1", np.ones((70, 10)))
    after = train(*toy.overrides(), "experiment=recognise")
    assert table(after / "training.csv") == table(before / "training.csv")
    assert table(after / "validation.csv") != table(before / "validation.csv")


@pytest.mark.parametrize(
    "kind", sorted({path.stem for path in (CONF / "features").iterdir()} - {"crop", "stored", "mfcc", "custom"})
)
@pytest.mark.slow
def test_every_kind_of_features_runs(train, kind):
    run = train(
        f"features={kind}", "experiment=recognise", "corpus.talkers=1", "corpus.sentences=60", "model.mixtures=1"
    )
    assert table(run / "results.csv")[2]["features"] == kind.replace("auto", "aam")
    assert float(table(run / "results.csv")[2]["accuracy"]) > (50 if kind == "motion" else 60)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("features=aam", "does not suit this corpus, which holds features 10 wide"),
        ("features.zscore=none", "must be one of: global"),
        ("features.shape=1.5", "features.shape"),
        ("model.mixtures=[4,2]", "must not fall"),
        ("model.states=0", "model.states must be a whole number from 1"),
        ("callbacks.evaluation.scales=[]", "at least one value"),
        ("decoder=beam", "auto, k2, viterbi"),
        ("tracker=none", "face_mesh"),
        ("features.surround=no", "true or false"),
        ("callbacks.clustering.mix=no", "true or false"),
        ("corpus.frame_rate=30000/1001", "corpus.frame_rate must be a number"),
        ("+trainer.precision=64", "must be 32"),
        ("+trainer.max_steps=2", "need training=gradient"),
        ("+trainer.gradient_clip_val=1", "(?i)gradient.clip"),
        ("+trainer.max_time=00:00:00:00", "before its first pass"),
        ("trainer.num_nodes=2", "needs torchrun"),
        ("trainer.accelerator=tpu", "no device 'tpu'"),
        ("+trainer.strategy=ddp_spawn", "auto or ddp"),
        ("beam=0", "beam must be"),
        ("units=characters", "is for networks"),
        ("features=crop", "reads features, not features=crop"),
        ("training=ctc", "does not train model=monophone"),
        ("+trainer.speed=9", "speed"),
        ("corpus.max_per_speaker=0", "max_per_speaker"),
    ],
)
def test_bad_settings_are_named(toy, train, override, cause):
    with pytest.raises(InputError, match=cause):
        train(*toy.overrides(), override)


def test_copies_are_trained_on_but_never_held_out_nor_counted_as_text(toy, train):
    plain, copied = (
        train(*toy.overrides(), "experiment=recognise", f"copies.count={n}", "model.mixtures=8") for n in (0, 3)
    )
    assert [row["N"] for row in table(copied / "validation.csv")] == [
        row["N"] for row in table(plain / "validation.csv")
    ]
    before, after = (Recogniser.load(run).system for run in (plain, copied))
    assert before.ngrams == after.ngrams and after.model.in_use.sum() > 1.5 * before.model.in_use.sum()


@pytest.mark.slow
def test_speakers_own_aams_feed_one_model(train):
    run = train(
        "experiment=recognise",
        "corpus.talkers=2",
        "corpus.sentences=40",
        "corpus.vocabulary=15",
        "features.aams=speaker",
    )
    recogniser = Recogniser.load(run, speaker="synthetic1")
    first, second = (encoder.aam.appearance.mean for encoder in recogniser.front_end.encoders.values())
    assert word_error(run) < 25 and not np.array_equal(first[:100], second[:100])
    (words,) = recogniser.transcribe([run / "examples/synthetic1_005.npz"])
    assert " ".join(word.text for word in words) == table(run / "hypotheses.csv")[0]["text"]


@pytest.mark.parametrize("room", [0, 3, 9])
@pytest.mark.slow
def test_a_full_disk_leaves_no_run_and_no_part_of_a_file(train, tmp_path, monkeypatch, room):
    small = (
        "experiment=recognise",
        "corpus.talkers=1",
        "corpus.sentences=12",
        "model.mixtures=1",
        f"cache={tmp_path / 'cache'}",
    )
    write, written = Path.write_bytes, itertools.count()

    def filling(path, content):
        if next(written) < room:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", filling)
        train(*small, f"out={tmp_path / 'run'}")
    assert {path.name for path in tmp_path.iterdir()} <= {"cache", ".run.resume"} and not list(
        tmp_path.rglob("*.partial")
    )
    assert table(train(*small) / "results.csv") == table(train(*small[:-1]) / "results.csv")
