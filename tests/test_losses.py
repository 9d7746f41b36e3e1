"""A run that cannot use much of its corpus stops, and says why."""

import pytest
from builders import WORDS, about, table, word_error

from lipnet_visemes.errors import InputError

pytestmark = pytest.mark.slow

QUICK = ("experiment=recognise",)


def respell(toy, spellings):
    for name, row in toy.rows.items():
        _, _, text, _, side = row.strip().split(",")
        toy.put(name, None, " ".join(spellings.get(word, word) for word in text.split()), side)


@pytest.mark.parametrize(("numbers", "side"), [(range(6), "training"), (range(15, 17), "test")])
def test_missing_files_stop_a_run_unless_that_is_allowed(toy, train, numbers, side):
    for name in (names := [f"{speaker}_{n}" for speaker in ("ann", "bob", "cy") for n in numbers]):
        (toy.folder / f"{name}.npy").unlink()
    message = rf"(?s){len(names)} of \d+ of the {side} utterances .*\(40%\).*no such file.*corpus.max_lost=1"
    with pytest.raises(InputError, match=message):
        train(*toy.overrides(), *QUICK)
    run = train(*toy.overrides(), *QUICK, "corpus.max_lost=0.5")
    assert sorted(row["id"] for row in table(run / "problems.csv")) == names


def test_words_that_the_lexicon_lacks_stop_a_run(toy, train):
    respell(toy, {"bee": "bzzzee"})
    with pytest.raises(InputError, match=r"(?s)of 45 of the training.*'bzzzee'.*language.lexicon=FILE"):
        train(*toy.overrides(), *QUICK)


def test_files_that_a_label_file_lacks_stop_a_run(toy, train, write):
    for n in range(10):
        write(f"htk/ann_{n}.htk", b"")
    write("htk/words.mlf", "#!MLF!#\n" + "".join(f'"*/ann_{n}.lab"\nbee\n.\n' for n in range(5)))
    with pytest.raises(InputError, match="5 of 10 of the corpus's files"):
        train("corpus=htk", f"corpus.root={toy.folder / 'htk'}")


@pytest.mark.parametrize(("units", "experiment"), [("characters", "visemes"), ("words", "recognise")])
def test_spelled_units_need_no_lexicon(toy, train, units, experiment):
    respell(toy, {word: f"q{word}è" for word in WORDS if word != "far"})
    small = "model=tcn", "model.width=0.25", "training.epochs=40"
    run = train(*toy.overrides()[:2], *small, f"units={units}", f"experiment={experiment}")
    assert about(run)["utterances"] == {"train": 45, "validation": 0, "test": 15} and not table(run / "problems.csv")
    said = sum(len(row.split(",")[2].split()) for row in toy.rows.values() if "test" in row)
    assert sum(int(row["N"]) for row in table(run / "results.csv") if row["unit"] == "word") == said
    assert word_error(run, units) < 45  # bee and pea look alike
