"""Sound, Hi-LDA, confidences, alignment and human readers. The readers' transcripts here are made up."""

import itertools
import json
import wave

import numpy as np
import pytest
import torch
from builders import LEXICON, about, random_hmm, table
from praatio import textgrid
from scipy.spatial.distance import pdist
from scipy.special import expit, logit, softmax
from scipy.stats import mannwhitneyu
from test_triphones import finished_paths

from lipnet_visemes.cli.main import main
from lipnet_visemes.data.speech import Speech
from lipnet_visemes.errors import InputError
from lipnet_visemes.features.mfcc import mfcc
from lipnet_visemes.features.sammon import sammon
from lipnet_visemes.formats.clips import Features, Video
from lipnet_visemes.formats.readers import typed_words
from lipnet_visemes.formats.sound import read_sound
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.hmm.word_posteriors import word_starts
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.recogniser import aligner
from lipnet_visemes.recogniser.encoders import Encoder
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.report.lan2012 import confusion_table
from lipnet_visemes.scoring.alignment import hits
from lipnet_visemes.scoring.calibration import Calibration, area_under_roc, calibration_error, errors_left
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.data import Example, Fold

FIGURE_5 = """295 11 10 8 14 10 6 16 5 29 6 1 10 240; 28 330 2 9 11 6 4 9 3 19 3 2 3 189;
2 1 205 2 4 1 9 4 0 1 0 1 0 66;
12 7 3 70 8 5 5 4 0 4 7 0 6 83; 37 23 30 17 949 8 28 60 8 24 14 11 5 426; 2 3 3 3 1 30 2 1 0 3 3 3 3 49;
2 1 6 2 7 0 227 17 1 3 0 4 1 132; 23 12 13 16 28 1 25 638 7 18 9 7 13 408; 9 8 10 0 11 2 29 12 241 2 3 1 5 129;
27 32 7 13 10 4 12 21 6 359 3 7 6 287; 1 3 0 0 1 2 1 3 1 1 20 0 1 25; 4 1 6 2 10 1 7 8 1 2 3 56 5 73;
2 4 1 1 5 1 2 0 0 0 0 0 44 37; 62 45 30 22 69 13 55 73 8 50 27 10 24 0"""


def test_the_papers_figure_5_gets_its_own_percentages():
    counts = np.array([row.split() for row in FIGURE_5.split(";")], int)
    rows = confusion_table(Confusion("ah eh f ao t uh w k p iy aa ch oo".split(), counts)).rows
    assert [str(cell) for cell in rows[-1][-2:]] == ["75.26", "31.78"]
    assert [(round(row[-2].value, 1), str(row[-1])) for row in rows[:3]] == [
        (70.1, "36.31"),
        (76.9, "30.58"),
        (89.1, "22.30"),
    ]


def test_word_posteriors_are_those_of_every_path_enumerated():
    hmm, compiler = random_hmm(3, states=1)
    graph, x = (
        compiler.grammar(estimate_ngrams([["ah", "bee"], ["far"]], LEXICON)),
        np.random.default_rng(0).normal(size=(8, 3)),
    )
    with torch.no_grad():
        scores, steps = (
            hmm.emissions(torch.tensor(x).float())[0, :, hmm.density[0]].numpy(),
            np.append(hmm.log_transitions()[0], 0),
        )
    paths, expected = finished_paths(graph, 8), np.zeros((8, 5))
    each = [
        scores[range(8), graph.label[p]].sum()
        + (steps[graph.transitions[p]].sum(1) + 3 * graph.lm[p] + 2 * graph.penalties[p]).sum()
        for p in paths
    ]
    for path, chance in zip(paths, softmax(np.array(each) / 6), strict=True):
        expected[range(8), graph.word[path]] += chance
    ((found,),) = word_starts(hmm, [x], graph, Weights(3, 2), [2.0])
    np.testing.assert_allclose(found, expected[:, :4], atol=1e-5)


def test_calibration_finds_the_planted_line_and_its_measures_are_scipys():
    rng = np.random.default_rng(0)
    posteriors = expit(rng.normal(2, 3, (2, 20_000)))
    right = rng.random(20_000) < expit(0.5 * logit(posteriors[1]) + 1)
    found = Calibration.fit([1.0, 2.0], posteriors, right)
    assert found == pytest.approx((2, 0.5, 1), abs=0.05)
    sure = found(posteriors[1]).round(2)
    assert calibration_error(sure, right) < 0.01 and calibration_error(posteriors[1], right) > 0.08
    assert area_under_roc(sure, right) == pytest.approx(
        mannwhitneyu(sure[right], sure[~right]).statistic / right.sum() / (~right).sum()
    )
    assert errors_left(np.array([0.9, 0.1, 0.5, 0.7]), np.array([True, False, False, True])) == pytest.approx(
        [1 / 2, 1 / 3, 0, 0]
    )
    assert hits([list("abcd"), list("ab")], [list("axbd"), list("b")]).tolist() == [True, False, True, True, True]


def test_sammon_finds_a_plane_that_is_there_and_beats_pca_where_there_is_none():
    rng = np.random.default_rng(0)
    flat, solid = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 6)), rng.normal(size=(40, 6))
    np.testing.assert_allclose(pdist(sammon(flat)[0]), pdist(flat), atol=1e-4)
    (points, stress), d = sammon(solid), pdist(solid)
    left, values, _ = np.linalg.svd(solid - solid.mean(0), full_matrices=False)
    ours, pca = (((d - pdist(layout)) ** 2 / d).sum() / d.sum() for layout in (points, left[:, :2] * values[:2]))
    assert stress == pytest.approx(ours) and ours < 0.7 * pca


def test_sound_is_resampled_cut_in_time_and_its_mfccs_change_where_it_does(tmp_path):
    t = np.arange(3 * 44100) / 44100
    tone = np.sin(2 * np.pi * np.where(t < 2, 300, 2500) * t)
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 44100, 0, "NONE", ""))
        file.writeframes((12000 * tone).astype("<i2").repeat(2).tobytes())
    part = read_sound(Video(tmp_path / "a.wav", 1.5, 2.5))
    assert (
        len(part) == 16000
        and np.corrcoef(part[:7000], np.sin(2 * np.pi * 300 * (1.5 + np.arange(7000) / 16000)))[0, 1] > 0.99
    )
    c1 = mfcc(part, 16000)[:, 1]
    assert len(c1) == 101 and abs(np.argmax(c1[5:] < (c1[20] + c1[80]) / 2) + 5 - 50) <= 1
    with pytest.raises(InputError, match="ends before 9 s"):
        read_sound(Video(tmp_path / "a.wav", 8, 9))


def test_a_folds_hilda_knows_nothing_of_its_held_out_utterances():
    rng, front_end = (
        np.random.default_rng(0),
        FrontEnd(Encoder(FeatureSettings("stored", lda=2, zscore="global")), "", 50, {}),
    )
    labels = [rng.integers(0, 3, 40) for _ in range(6)]
    clips = [Features((np.eye(4)[classes] + rng.normal(0, 0.5, (40, 4))).astype(np.float32), 50) for classes in labels]

    def trained_on(statics):
        speech = Speech(
            [Example(str(n), "a", ("ah",), clip.values) for n, clip in enumerate(clips)], front_end, statics
        )
        language = Language({"ah": [("aa",)]}, [["ah"]])
        data, _ = speech.training_data([Fold([0, 1, 2, 3], [4, 5])], list(range(6)), language, None)
        return np.array(data.features(data.folds[0].train)), np.array(data.features(data.final))

    same, other = Statics(clips, ["a"] * 6, labels), Statics(clips[:4] + clips[:2], ["a"] * 6, labels[:4] + labels[2:4])
    assert np.array_equal(trained_on(same)[0], trained_on(other)[0]) and not np.allclose(
        trained_on(same)[1], trained_on(other)[1]
    )


@pytest.mark.slow
def test_without_sound_the_lips_give_the_labels_for_unseen_speakers_and_in_the_study(train):
    small = "corpus.talkers=3", "corpus.sentences=24", "corpus.vocabulary=12"
    run = train(*small, "experiment=lan2012", "corpus.test_speakers=[synthetic3]")
    rows = [row for row in table(run / "results.csv") if row["unit"] == "viseme"]
    assert [(r["features"], r["protocol"], r["map"]) for r in rows] == [
        (f, "unseen", "fisher") for f in ("hilda", "combined")
    ]
    assert (
        float(rows[0]["accuracy"]) > 70
        and "Hi-LDA's labels come from a forced alignment of the lips." in about(run)["notes"]
    )
    assert all(
        s["mixtures"] in (1, 2, 5, 9) and s["scale"] in (0, 1, 5, 15) and s["penalty"] in (-20, 0, 10)
        for s in about(run)["systems"]
    )
    assert {path.stem for path in (run / "figures").iterdir()} == {"modes", "sammon", "confidence"}
    study = train(
        *small,
        "experiment=bear2018",
        "features=hilda",
        "study.folds=3",
        "study.protocols=[SSD,'DSD&D']",
        "features.aams=shared",
    )
    words = [row for row in table(study / "results.csv") if row["unit"] == "word"]
    assert {row["features"] for row in words} == {"hilda"} and np.mean([float(row["accuracy"]) for row in words]) > 60


@pytest.mark.slow
def test_grids_sound_is_the_ceiling_and_aligns_as_the_corpus_does(shared, train, tmp_path):
    root = shared / "data/grid"
    run = train(
        "corpus=grid",
        f"corpus.root={root}",
        "experiment=recognise",
        "features=mfcc",
        "validation.enough_words=1",
    )
    assert [
        float(row["accuracy"]) > 97
        for row in table(run / "results.csv")
        if (row["system"], row["unit"]) == ("audio", "word")
    ] == [True]
    rows = table(run / "hypotheses.csv")[::5]
    (tmp_path / "said.txt").write_text("".join(f"{row['id']} {row['reference']}\n" for row in rows))
    clips = [str(root / f"s1/{row['id'][3:]}.mp4") for row in rows]
    assert main(["align", str(run), *clips, "--transcripts", str(tmp_path / "said.txt"), "--out", str(tmp_path)]) == 0
    errors = []
    for name in (row["id"][3:] for row in rows):
        lines = map(str.split, (root / f"alignments/s1/{name}.align").read_text().splitlines())
        theirs = np.array([line[:2] for line in lines if line[2] not in ("sil", "sp")], float) / 25000
        errors.append(
            abs(theirs - [[w["start"], w["end"]] for w in json.loads((tmp_path / f"{name}.json").read_text())["words"]])
        )
    assert np.median(errors) < 0.04


@pytest.fixture
def toy_run(toy, train):
    return train(*toy.overrides(), "experiment=recognise")


def test_align_finds_the_planted_boundaries_and_confidence_the_homophenes(toy, toy_run, tmp_path, capsys):
    name, _, text, *_ = next(
        row for row in list(toy.rows.values())[15:] if ",far bee" in row or ",far pea" in row
    ).split(",")
    command = ["align", str(toy_run), str(toy.folder / f"{name}.npy"), "--out", str(tmp_path / "out"), "--text"]
    assert (
        main([*command, text.upper().replace("BEE", "be").replace("PEA", "be")]) == 0
    )  # a word that the run never saw
    grid = textgrid.openTextgrid(str(tmp_path / f"out/{name}.TextGrid"), includeEmptyIntervals=False)
    words, phonemes, visemes = (grid.getTier(tier).entries for tier in ("words", "phonemes", "visemes"))
    assert [w.label for w in words[:2]] == ["far", "be"] and [v.label for v in visemes[:5]] == [
        "f",
        "aa",
        "w",
        "p",
        "iy",
    ]
    np.testing.assert_allclose([p.start for p in phonemes], 0.16 * np.arange(1, len(phonemes) + 1), atol=0.061)
    assert main([*command, "zoo", "--force"]) == 1 and "no model of z, which 'zoo' needs" in capsys.readouterr().err

    assert main(["transcribe", str(toy_run), *(str(toy.folder / f"bob_{n}.npy") for n in range(15, 21)), "--json"]) == 1
    *found, missing = json.loads(capsys.readouterr().out)
    alike, others = (
        [w for transcript in found for w in transcript["words"] if (w["word"] in ("bee", "pea")) == side]
        for side in (True, False)
    )
    assert "no such file" in missing["error"] and np.mean([w["confidence"] for w in alike]) < 0.85 < min(
        w["confidence"] for w in others
    )
    assert all({w["word"], w["alternatives"][0]["word"]} == {"bee", "pea"} for w in alike)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("Bin BLUE at F2, now!", "bin blue at f two now"),
        ("set red by K-9...again [unclear]", "set red by k nine again"),
        (
            "the 21st of 1,300 ships; don\u2019t & 007",
            "the twenty first of one thousand three hundred ships don't and zero zero seven",
        ),
        ("???", ""),
    ],
)
def test_typed_text(typed, words):
    assert typed_words(typed) == tuple(words.split())


def test_made_up_readers_are_scored_as_worked_by_hand(write, capsys, tmp_path):
    references = write("ref.txt", "s1_one bin blue at f two\ns1_two set red\n")
    rows = [
        "Made-up transcripts",
        "Reader;Stage;Clip;Text",
        "R1;Stage 1;one.mp4;Pin blue at F2.",
        "r1 ;1;S1_TWO;set",
        "R1;2;one;bin blue at f two",
    ]
    sheet = write("readers.csv", "\r\n".join([*rows, "R1;2;two;set zzqx", "R2;1;one;"]))
    assert main(["score", str(references), str(sheet), "--json", "--out", str(tmp_path / "out")]) == 0
    out, notes = capsys.readouterr()
    found = [
        (r["reader"], r["stage"], r["carried"], r["word"]["H"], r["viseme"]["H"], r["viseme"]["N"])
        for r in json.loads(out)
    ]
    assert found == [
        ("R1", "1", False, 5, 15, 18),
        ("R1", "2", False, 6, 15, 18),
        ("R2", "1", False, 0, 0, 18),
        ("R2", "2", True, 0, 0, 18),
    ]
    assert "R2 left out s1_two" in notes and "zzqx" in notes and (tmp_path / "out/readers.pdf").stat().st_size
    assert table(tmp_path / "out/readers.csv")[0]["Stage 2 word accuracy"] == "85.7143"
    with pytest.raises(SystemExit, match="would replace"):
        main(
            [
                "score",
                str(references),
                str(write("out/readers.csv", sheet.read_bytes())),
                "--out",
                str(tmp_path / "out"),
            ]
        )
    with pytest.raises(SystemExit, match=r"'s2/one\.mp4' has no reference"):
        main(["score", str(references), str(write("other.csv", "reader,clip,text\nR1,s2/one.mp4,x"))])
    with pytest.raises(SystemExit, match="line 3: the clip 'three' has no reference"):
        main(["score", str(references), str(write("bad.csv", "reader,clip,text\nR1,one,x\nR1,three,x"))])


def test_the_recogniser_joins_the_made_up_readers_on_their_clips(toy_run, write, capsys):
    rows = table(toy_run / "hypotheses.csv")[:6]
    lines = (
        f"{who},{row['id']},{row[key]}\n"
        for (who, key), row in itertools.product([("copy", "text"), ("best", "reference")], rows)
    )
    capsys.readouterr()
    main(["score", str(toy_run), str(write("readers.csv", "reader,clip,text\n" + "".join(lines))), "--json"])
    copy, best, computer = json.loads(capsys.readouterr().out)
    assert computer["reader"] == "computer" and computer["word"] == copy["word"] and best["word"]["accuracy"] == 100


def test_a_long_recording_aligns_in_windows_as_it_would_whole(toy, toy_run, monkeypatch):
    recogniser = Recogniser.load(toy_run)
    frames = np.concatenate(recogniser.frames([toy.folder / f"{name}.npy" for name in toy.rows]))
    words = [word for row in toy.rows.values() for word in row.split(",")[2].split()]
    align = aligner.Aligner(recogniser.system, 50, recogniser.system.map, {})
    monkeypatch.setattr(aligner, "_WINDOW", len(frames))
    whole = align(frames, words)
    for size in 60, 300:
        monkeypatch.setattr(aligner, "_WINDOW", size)
        assert align(frames, words) == whole and [word.text for word in whole.tiers["words"]] == words
