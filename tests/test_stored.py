"""Runs that version 0.3.0 wrote. Each is `corpus.talkers=1 corpus.sentences=60` of the demo, less its report."""

from pathlib import Path

import pytest
from builders import table

from lipnet_visemes.corpora import demo
from lipnet_visemes.formats.files import write_mouth
from lipnet_visemes.recogniser.forms import FaceForm, FeatureForm, MouthForm, parse_form
from lipnet_visemes.recogniser.recogniser import Recogniser


@pytest.mark.parametrize("run", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda run: run.name)
def test_a_stored_run_still_gives_its_own_words_and_times(run, tmp_path):
    clips, rows = {u.id: u.load for u in demo.read(1, 60).utterances}, table(run / "hypotheses.csv")
    for row in rows:
        write_mouth(tmp_path / f"{row['id']}.npz", clips[row["id"]]())
    found = Recogniser.load(run, cache=tmp_path).transcribe([tmp_path / f"{row['id']}.npz" for row in rows])
    assert [" ".join(word.text for word in words) for words in found] == [row["text"] for row in rows]
    assert [" ".join(f"{w.start:.2f}-{w.end:.2f}" for w in words) for words in found] == [row["times"] for row in rows]


@pytest.mark.parametrize(
    ("stored", "form"),
    [
        ("features 59 wide", FeatureForm(59)),
        ("80x60 grey mouths", MouthForm(60, 80, 1)),
        ("64x48 colour mouths with 20 landmarks", MouthForm(48, 64, 3, 20)),
        ("video of a face", FaceForm()),
        ("video of a face with 17 landmarks", FaceForm(17)),
    ],
)
def test_each_form_is_stored_in_the_words_that_format_3_used(stored, form):
    assert parse_form(stored) == form and str(form) == stored
