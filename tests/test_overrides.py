"""Overrides as people type them."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from builders import table

from lipnet_visemes.cli.main import main

ROOT = Path(__file__).parent.parent


@pytest.fixture
def settings(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["train.py"])

    def settings(*overrides):
        main(["train", *overrides, "--cfg", "job"])
        return yaml.safe_load(capsys.readouterr().out)

    return settings


@pytest.mark.parametrize("command", ["train", "check"])
@pytest.mark.parametrize(
    ("typed", "nearest"),
    [
        ("+resume_from=x", r"\w+"),
        ("+sede=1", "seed"),
        ("++unit=fisher", "units"),
        ("+states=2", "model.states"),
        ("+langauge.order=3", "language.order"),
        ("+callbacks.clusterin.mix=true", "callbacks.clustering.mix"),
        ("bean=12", "beam"),
        ("model.mixture=2", "model.mixtures"),
    ],
)
def test_an_unknown_key_is_refused_with_the_nearest(monkeypatch, command, typed, nearest):
    monkeypatch.setattr("sys.argv", ["train.py"])
    with pytest.raises(SystemExit, match=f"no key '{typed.strip('+').split('=')[0]}'; the nearest is {nearest}"):
        main([command, typed])


@pytest.mark.parametrize("group", "corpus features model training experiment report callbacks.evaluation".split())
def test_an_unknown_key_in_a_group_is_refused(train, group):
    with pytest.raises(ValueError, match=f"no key '{group}.resume_from'; the nearest is"):
        train(f"+{group}.resume_from=x")


def test_a_key_of_the_users_own_may_feed_others(toy, train):
    run = train(*toy.overrides(), "experiment=recognise", "+trial=3", "seed=${trial}")
    assert table(run / "results.csv")[0]["seed"] == "3"


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("language.vowels=[a,ɛ]", ["a", "ɛ"]),
        ("language.vowels=[a, ɔ̃, 'ə', @, i:]", ["a", "ɔ̃", "ə", "@", "i:"]),
        ("language.vowels=a,ɛ", "a,ɛ"),
        ("corpus.speakers=[José,Zoë]", ["José", "Zoë"]),
        ("units=[phonemes,cartes/lèvres (2).csv]", ["phonemes", "cartes/lèvres (2).csv"]),
        ("units=lèvres.csv", "lèvres.csv"),
        ("study.protocols=[SSD,DSD&D]", ["SSD", "DSD&D"]),
        ("out=1e3", "1e3"),
    ],
)
def test_values_need_no_quotes(settings, typed, value):
    found = settings(typed)
    for key in typed.split("=")[0].split("."):
        found = found[key]
    assert found == value


def test_a_value_that_cannot_be_parsed_says_how_to_quote(settings):
    with pytest.raises(SystemExit, match=re.escape("""for a list "language.vowels=['a','b']\"""")):
        settings("language.vowels=[a,ɛ")


def documented_commands():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text("utf-8").replace("\\\n", " ")
        for line in re.findall(r"(?:train\.py|lipnet-visemes (?:train|check)) ([^`\n]*=[^`\n]*)", text):
            yield shlex.split(line, comments=True)


@pytest.mark.parametrize("overrides", list(documented_commands()), ids=lambda overrides: overrides[-1][:30])
def test_the_commands_in_the_docs_are_understood(monkeypatch, tmp_path, overrides):
    from lipnet_visemes.cli import train

    seen = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["train.py"])
    monkeypatch.setattr(train.running, "run", lambda settings, *_, **__: seen.append(settings))
    monkeypatch.setattr(train.sweeps.MergedReport, "on_multirun_end", lambda *_, **__: None)
    assert main(["train", *overrides]) == 0 and seen
