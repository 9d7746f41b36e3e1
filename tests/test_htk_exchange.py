"""What `import` makes of HTK's parameter kinds and binary files, and what `export` writes for HTK to read."""

import re
import struct

import numpy as np
import pytest
from builders import WORDS, binary_mmf, table

from lipnet_visemes.cli.main import main
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.mmf import read_mmf
from lipnet_visemes.recogniser.recogniser import Recogniser

MFCC, USER = 6, 9
E, D, Z, C0 = 0o100, 0o400, 0o4000, 0o20000
STATICS = np.random.default_rng(0).normal(5, 1, (30, 4)).astype(np.float32)  # two cepstra, C0 and the log energy


def deltas(x):
    """The HTK Book's equation, with a window of two and the first and last frames repeated."""
    at = [x[np.clip(np.arange(len(x)) + step, 0, len(x) - 1)] for step in (-2, -1, 1, 2)]
    return (at[2] - at[1] + 2 * (at[3] - at[0])) / 10


def with_deltas(x, orders):
    return np.hstack([x, with_deltas(deltas(x), orders - 1)]) if orders else x


def centred(x, columns):
    return x - x.mean(0) * (np.arange(x.shape[1]) < columns)


@pytest.fixture
def imported(write, tmp_path):
    def imported(kind, width):
        model = (
            f"<BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> {width} {' 0' * width} <VARIANCE> {width} {' 1' * width} "
            "<TRANSP> 3 0 1 0 0 0.5 0.5 0 0 0 <ENDHMM>"
        )
        mmf = write("hmmdefs", f'~o <VECSIZE> {width} <{kind}> ~h "sil" {model} ~h "aa" {model}')
        main(["import", str(mmf), str(write("dict", "ah aa\n")), "--out", str(tmp_path / "run")])
        return Recogniser.load(tmp_path / "run")

    return imported


def parameter_file(write, values, code):
    header = struct.pack(">iihH", len(values), 100_000, 4 * values.shape[1], code)
    return write("a.mfc", header + values.astype(">f4").tobytes())


@pytest.mark.parametrize(
    ("kind", "stored", "code", "expected"),
    [
        ("USER_Z", STATICS, USER, centred(STATICS, 4)),
        ("USER_D_A_Z", STATICS, USER, with_deltas(centred(STATICS, 4), 2)),
        ("USER_D_A_T", STATICS, USER, with_deltas(STATICS, 3)),
        ("MFCC_0_E_Z", STATICS, MFCC | E | C0, centred(STATICS, 3)),
        ("MFCC_0_D", STATICS, MFCC | E | C0, with_deltas(STATICS[:, :3], 1)),
        ("MFCC_E_N_D", STATICS, MFCC | E | C0, np.delete(with_deltas(STATICS[:, [0, 1, 3]], 1), 2, axis=1)),
        ("MFCC_D_A", np.hstack([STATICS, -STATICS]), MFCC | D, np.hstack([STATICS, with_deltas(-STATICS, 1)])),
        ("MFCC_Z", STATICS, MFCC | Z, STATICS),
    ],
)
def test_features_are_made_the_kind_that_the_models_read(imported, write, kind, stored, code, expected):
    (frames,) = imported(kind, expected.shape[1]).frames([parameter_file(write, stored, code)])
    np.testing.assert_allclose(frames, expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "code"), [("MFCC", MFCC | Z), ("MFCC_E", MFCC | C0), ("PLP", MFCC)])
def test_features_that_cannot_be_made_so_are_refused(imported, write, kind, code):
    (error,) = imported(kind, 4).frames([parameter_file(write, STATICS, code)])
    assert isinstance(error, InputError) and f"cannot be made {kind}" in str(error)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("MFCC_V", "quantised"),
        ("MFCC_A", "cannot be 4 wide"),
        ("MFCC_Q", "is not known"),
        ("USER><FULLC", "covariances"),
    ],
)
def test_what_cannot_be_honoured_is_refused(imported, kind, cause):
    with pytest.raises(SystemExit, match=cause):
        imported(kind, 4)


def test_a_binary_model_file_holds_what_the_text_does(shared, write):
    text = read_mmf(shared / "reference/htk/model.mmf")
    content = binary_mmf(text)
    binary = read_mmf(write("binary.mmf", content))
    assert list(binary.models) == list(text.models)
    for found, expected in zip(binary.mixtures, text.mixtures, strict=True):
        np.testing.assert_allclose(np.column_stack(found), np.column_stack(expected), rtol=1e-6)
    with pytest.raises(InputError, match="cut short"):
        read_mmf(write("binary.mmf", content[: len(content) // 2]))


def read_as_htk(line):
    """A line's names by the HTK Book's rules for strings. Bare, one that starts with a digit is read as a number."""
    names = []
    for double, bare in re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', line):
        assert not bare.startswith(("'", '"')), line
        names.append(float(bare) if re.match(r"-?\d", bare) else re.sub(r"\\(.)", r"\1", double or bare))
    return names


def test_exported_words_are_quoted_and_triphones_have_their_config(toy, train, write, tmp_path, capsys):
    spellings = dict(zip(WORDS, ["1st", "7", "'em", "o'clock", "a\\b"], strict=True))
    lexicon = write("lexicon.txt", "".join(f"{spellings[w].replace(chr(92), 2 * chr(92))} {WORDS[w]}\n" for w in WORDS))
    for name, row in toy.rows.items():
        toy.put(name, None, " ".join(map(spellings.get, row.split(",")[2].split())), row.strip().split(",")[4])
    settings = *toy.overrides(), f"language.lexicon={lexicon}", "experiment=recognise"
    run, folder = train(*settings), tmp_path / "monophones/htk"
    main(["export", str(run), "--out", str(folder.parent)])

    def lines(name):
        return (folder / name).read_text().splitlines()

    words = set(spellings.values())
    assert {read_as_htk(line)[0] for line in lines("dict")} == words | {"<s>", "</s>"}
    assert {read_as_htk(line)[0] for line in lines("words.mlf")[1:] if ".lab" not in line} == words | {"."}
    grams = [read_as_htk(line.split("\t")[1]) for line in lines("lm.arpa") if "\t" in line]
    assert {word for gram in grams for word in gram} == words | {"<s>", "</s>"}
    assert lines("config") == ["TARGETKIND = USER"]

    sources, rows = [str(folder / name) for name in ("hmmdefs", "dict", "lm.arpa")], table(run / "hypotheses.csv")
    main(["import", *sources, *lines("weights")[0].split(), "--out", str(tmp_path / "back")])
    capsys.readouterr()
    main(["transcribe", str(tmp_path / "back"), *(str(folder / f"features/{row['id']}.htk") for row in rows)])
    assert capsys.readouterr().out.splitlines() == [f"{row['id']} {row['text']}" for row in rows]

    run = train(*settings, "model=triphone", "model.mmi=0", "model.rounds=1")
    main(["export", str(run), "--out", str(tmp_path / "triphones"), "--no-features"])
    assert {"FORCECXTEXP = T", "ALLOWXWRDEXP = T"} < set((tmp_path / "triphones/htk/config").read_text().splitlines())
