"""`score` on transcripts in the forms that people keep them in."""

import json

import pytest
from builders import INPUTS, workbook

from lipnet_visemes.cli.main import main

SAID = "place the cup here", "shut the door", "we leave at noon"
HEARD = "please the cup here", "shut the door", "we leave noon"
COUNTS = 11, 9, 1, 1, 0


@pytest.fixture
def score(capsys):
    def score(*arguments):
        assert main(["score", *map(str, arguments), "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        return tuple(found[key] for key in "NHDSI")

    return score


def lines(form, texts, top=""):
    return top + "".join(form.format(n=n, text=text) + "\n" for n, text in enumerate(texts, 1))


@pytest.mark.parametrize("suffix", ["wrd", "trn", "tsv"])
def test_the_samples(score, suffix):
    assert score(*(INPUTS / f"transcripts/{side}.{suffix}" for side in ("ref", "hyp"))) == COUNTS


@pytest.mark.parametrize(
    ("name", "top", "form"),
    [
        ("a.txt", "", "{text}"),
        ("a.txt", "", "{text} (None-{n})"),
        ("a.txt", "", "{text} (u{n} -1234)"),
        ("a.wrd", "", "u{n} {text}"),
        ("a.txt", "", "{n} {text}"),
        ("a.txt", "", "u{n}: {text}"),
        ("a.txt", "", "u{n},{text}"),
        ("a.txt", "", "u{n}|{text}"),
        ("a.txt", "", "my clip {n}\t{text}"),
        ("a.txt", "", '"my clip {n}" {text}'),
        ("a.txt", "utt_id transcript\n", "u{n} {text}"),
        ("a.csv", "", "u{n},{text}"),
        ("a.csv", "clip,text\n", "u{n},{text}"),
        ("a.csv", "Datei;Satz\n", "u{n};{text}"),
        ("a.csv", "Sentence,File\n", "{text},u{n}"),
        ("a.csv", ",transcription\n", "{n},{text}"),
        ("a.csv", "sentence\n", "{text}"),
        ("a.tsv", "Day two\n\npath\tspeaker\tsentence\n", "clips/u{n}.mp4\tann\t{text}"),
        ("a.tsv", "Second day\nDatei\tSatz\n", "u{n}\t{text}"),
        ("a.md", "| id | text |\n|---|---|\n", "| u{n} | {text} |"),
        ("a.jsonl", "", '{{"key": "u{n}", "text": "{text}"}}'),
        ("a.stm", ";; note\n", "u{n} 1 ann 0 2.5 <o,f0,female> {text}"),
    ],
)
def test_their_kin(score, write, name, top, form):
    assert score(write(f"ref/{name}", lines(form, SAID, top)), write(f"hyp/{name}", lines(form, HEARD, top))) == COUNTS


def test_the_two_files_may_differ_in_form(score, write, tmp_path):
    book = workbook(tmp_path / "ref.xlsx", Notes=[["a", "b", "c"]], Texts=[["id", "text"], *enumerate(SAID, 1)])
    assert score(book, write("hyp.json", json.dumps({n: HEARD[n - 1] for n in (3, 1, 2)}))) == COUNTS
    spaced = write("ref.csv", lines("take {n} b,{text}", SAID, "id,text\n"))
    assert score(spaced, write("hyp.txt", lines("Take {n} b {text}", HEARD))) == COUNTS
    words = [
        f"u{n} 1 {9 - k} 0.2 {word}" for n, text in enumerate(HEARD, 1) for k, word in enumerate(text.split()[::-1])
    ]
    assert score(write("ref.txt", lines("x/u{n}.mp4 {text}", SAID)), write("hyp.ctm", "\n".join(words))) == COUNTS
    rows = "".join(f"u{n},{a},{b}\n" for n, (a, b) in enumerate(zip(SAID, HEARD, strict=True)))
    assert score(*[write("both.csv", "id,reference,hypothesis\n" + rows)] * 2) == COUNTS


def test_a_blank_line_is_an_empty_hypothesis(score, write):
    reference = INPUTS / "transcripts/ref.wrd"
    assert score(reference, write("a.wrd", f"{SAID[0]}\n\n{SAID[2]}\n\n\n")) == (11, 8, 3, 0, 0)
    assert score(reference, write("a.wrd", f"{SAID[0]}\r\n{SAID[1]}\r\n\r\n")) == (11, 7, 4, 0, 0)
    with pytest.raises(SystemExit, match=r"has 2 sentences and .* has 3"):
        score(reference, write("a.wrd", f"{SAID[0]}\n{SAID[2]}\n"))


def test_paths_that_differ_only_far_up(score, write):
    both = INPUTS / "transcripts/same-stems.mlf"
    assert score(both, both) == (6, 6, 0, 0, 0)
    assert score(both, write("a.mlf", '#!MLF!#\n"*/talker2/rec/sa1.rec"\nsil\nb\niy\n.\n')) == (6, 2, 3, 1, 0)
    assert score(both, write("a.txt", "talker1_sa1 sil m iy\n")) == (6, 3, 3, 0, 0)


@pytest.mark.parametrize(
    ("said", "heard", "settled"),
    [
        ("place the cup\nshut it\n", "place the cap\nshut it\n", {"plain": (5, 4, 0, 1, 0), "keyed": (3, 2, 0, 1, 0)}),
        ("ann\tyes\nbob\tno\n", "ann\tyes\nbob\tyes\n", {"table": (1, 0, 0, 1, 0), "keyed": (2, 1, 0, 1, 0)}),
        ("s1 take1 bin blue\n", "s1 take1 bin red\n", {"keyed": (3, 2, 0, 1, 0)}),
    ],
)
def test_what_reads_in_two_ways_names_the_flag(score, write, said, heard, settled):
    files = write("ref.txt", said), write("hyp.txt", heard)
    with pytest.raises(SystemExit, match="--format") as refusal:
        score(*files)
    for form, counts in settled.items():
        assert f"--format {form}" in str(refusal.value) and score(*files, "--format", form) == counts


def test_lines_without_ids_meet_ids_only_when_told_to(score):
    files = INPUTS / "transcripts/ref.wrd", INPUTS / "transcripts/hyp.trn"
    with pytest.raises(SystemExit, match="--format plain,trn"):
        score(*files)
    assert score(*files, "--format", "plain,trn") == COUNTS


def test_word_times_are_not_sentences(score, write):
    with pytest.raises(SystemExit, match="times of one utterance"):
        score(*[write("sa1.wrd", "3050 5723 she\n5723 10337 had\n")] * 2)


@pytest.mark.parametrize("flag", ["--map", "--lexicon", "--system", "--run", "--out"])
def test_the_readers_flags_are_refused_without_readers(score, flag):
    with pytest.raises(SystemExit, match=f"{flag} does not apply: it is for lip-readers"):
        score(INPUTS / "transcripts/ref.trn", INPUTS / "transcripts/hyp.trn", flag, "fisher")


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("track a.mp4 --run r --tracker aam", "--tracker"),
        ("track a.mp4 --tracker face_mesh --refine", "--refine"),
        ("track a.mp4 --lips 1 9", "--lips"),
        ("align r a.mp4 --lexicon words.txt", "--lexicon"),
        ("cluster a.csv --mix --vowels a", "--vowels"),
    ],
)
def test_other_commands_refuse_flags_that_would_do_nothing(arguments, flag):
    with pytest.raises(SystemExit, match=f"{flag} does not apply"):
        main(arguments.split())
