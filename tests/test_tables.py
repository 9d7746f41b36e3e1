"""Confusion matrices, maps and other tables, in the forms that people keep them in."""

import datetime
import json

import kaldiio
import numpy as np
import pytest
from builders import INPUTS, WORDS, table, workbook

from lipnet_visemes.cli.main import main
from lipnet_visemes.corpora import kaldi, manifest
from lipnet_visemes.errors import InputError
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.scoring.confusion import read_confusion
from lipnet_visemes.visemes.maps import load_map, read_map


@pytest.fixture
def cluster(capsys):
    def cluster(*arguments):
        assert main(["cluster", *map(str, arguments), "--json"]) == 0
        return sorted(map(" ".join, json.loads(capsys.readouterr().out).values()))

    return cluster


@pytest.mark.parametrize(
    ("name", "visemes"),
    [
        ("hresults.txt", ["aa", "b m p", "f v", "ih iy"]),
        *((name, ["b p", "f v"]) for name in ("markdown.txt", "percent.csv", "decimal-commas.csv", "workbook.xlsx")),
        ("margins.csv", ["ba pa", "fa va"]),
        ("ipa.csv", ["s ʃ ʒ", "t θ", "ə ɪ"]),  # noqa: RUF001
    ],
)
def test_the_sample_matrices(cluster, name, visemes):
    assert cluster(INPUTS / "matrices" / name) == visemes


def test_hresults_counts_are_those_of_its_summary():
    assert read_confusion(INPUTS / "matrices/hresults.txt").counts() == (188, 8, 44, 4)


@pytest.mark.parametrize(
    "text",
    [
        "heard     b   p\nsaid\nb      1250   2\np         0   7\n",
        "heard,b,p\nsaid,,\nb,1250,2\np,0,7\n",
        ',b,p\nb,"1,250",2\np,-,7\n',
        ";b;p\nb;1.250;2\np;;7\n",
        ";b;p;Σ\nb;1250;2;1252\np;0;7;7\nΣ;1250;9;1259\n",
        ",b,p,recall\nb,1250 (99.8%),2 (0.2%),0.998\np,0,7 (100%),1\nAll,0.99,0.01,\n",
        "\\toprule\n & \\textbf{b} & p \\\\\n\\midrule\nb & 1250 & 2 \\\\\np & 0 & 7 \\\\ \\hline\n",
        "+---+------+---+\n|   | b    | p |\n+===+======+===+\n| b | **1250** | 2 |\n| p | 0 | 7 |\n",
        "---- Confusion Matrix ----\n       p   b  Del [ %c / %e]\n   b   2 12501000 [99.8/0.1]\n   p   7   0    0\nIns    0   0\n",  # noqa: E501
    ],
)
def test_their_kin(write, text):
    confusion = read_confusion(write("matrix.txt", text))
    assert (confusion.labels, confusion.matrix.tolist()) == (["b", "p"], [[1250, 2], [0, 7]])


@pytest.mark.parametrize(
    ("vowels", "consonants"),
    [
        ("a e ɛ̃ iː ˈaɪ y", "j tʃ t͡s ɲ n̩ x"),  # noqa: RUF001
        ("@ { I V i: aI", "S Z T v tS N"),
        ("ix axr AH0", "dx en y"),
    ],
)
def test_vowels_stay_apart_from_consonants_in_any_alphabet(cluster, write, vowels, consonants):
    labels = f"{vowels} {consonants}".split()
    path = write("a.csv", "\n".join([",".join(["", *labels]), *(label + ",1" * len(labels) for label in labels)]))
    expected = sorted(" ".join(sorted(group.split())) for group in (vowels, consonants))
    assert cluster(path) == cluster(path, "--vowels", vowels.replace(" ", ",")) == expected
    with pytest.raises(SystemExit, match="none of the vowels"):
        cluster(path, "--vowels", "ø")


MAP = {"lips": ["b", "m", "p"], "teeth": ["f", "v"], "pout": ["ch", "jh"]}
PHONES = sorted(phone for phones in MAP.values() for phone in phones)
PAIRS = [(phone, viseme) for viseme, phones in MAP.items() for phone in phones]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((path.name, path.read_text("utf-8")) for path in sorted((INPUTS / "maps").iterdir())),
        ("a.csv", "".join(f"{p},{v}\n" for p, v in PAIRS)),
        ("a.csv", "".join(f"{v};{p.upper()}\n" for p, v in PAIRS)),
        ("a.csv", "".join(f"{p},{v},{p}at\n" for p, v in PAIRS)),
        ("a.tsv", "IPA\tARPAbet\tExample\tViseme name\n" + "".join(f"?\t{p}\t{p}at\t{v}\n" for p, v in PAIRS)),
        ("a.csv", 'Class,Phones,Note\nlips,"/p/, /b/, /m/",shut\nteeth,f v,\npout,t͡ʃ d͡ʒ,\nrest,,\n'),
        ("a.csv", "lips,p,b,m\nteeth,f,v,\npout,ch,jh,\n"),
        ("a.csv", "p b m,lips\nf v,teeth\nch jh,pout\n"),
        ("a.txt", "# mine\nlips: p, b, m\nteeth: f, v\npout: ch, jh\n"),
        ("a.txt", "lips = {p b m}\nteeth = {f v}\npout = {ch jh}\n"),
        ("a.txt", "".join(f"{p} {v}\n" for p, v in PAIRS)),
        ("a.txt", "phoneme viseme\n" + "".join(f"{p}  {v}\n" for p, v in PAIRS)),
        ("a.txt", "".join(f"{p} -> {v}\n" for p, v in PAIRS)),
        ("a.json", json.dumps(MAP)),
        ("a.json", json.dumps({"name": "mine", "version": 2, "visemes": list(MAP), "map": dict(PAIRS)})),
        ("a.json", json.dumps({"about": {"by": "me", "for": "a game"}, "there": dict(PAIRS), "back": MAP})),
        ("a.json", json.dumps({v: {"phonemes": phones, "note": "open"} for v, phones in MAP.items()})),
        ("a.json", json.dumps({p: {"viseme": v, "weight": 1} for p, v in PAIRS})),
        ("a.json", json.dumps({"visemes": [{"name": v, "phones": phones} for v, phones in MAP.items()]})),
    ],
)
def test_maps(write, name, text):
    assert load_map(str(write(name, text))).over(PHONES).visemes == MAP


def test_visemes_may_be_numbers_phonemes_or_nameless(write):
    for text in "p,1\nb,1\nm,1\nf,2\nv,2\n", "p,p\nb,p\nm,p\nf,f\nv,f\n", "p b m\nf v\n", "p p b m\nf f v\n":
        assert load_map(str(write("a.txt", text))).grouping("b f m p v".split()) == (0, 1, 0, 0, 1)
    with pytest.raises(InputError, match="several columns could be the visemes"):
        load_map(str(write("a.csv", "p,lips,voiceless\nb,lips,voiced\nf,teeth,voiceless\nv,teeth,voiced\n")))


def test_a_published_map_serves_a_lexicon_in_the_ipa():
    assert load_map("fisher").grouping(["tʃ", "ʃ", "ch", "ɛ", "eh", "ss", "s"]) == (0, 0, 0, 1, 1, 2, 2)


def test_a_run_from_workbooks_equals_one_from_text(toy, train, tmp_path, write):
    overrides = *toy.overrides(), "experiment=recognise"
    expected = train(*overrides, f"units={INPUTS / 'maps/spaced.txt'}")
    header, *rows = (line.split(",")[:4] for line in (toy.folder / "manifest.csv").read_text().splitlines())
    (toy.folder / "manifest.csv").unlink()
    workbook(toy.folder / "manifest.xlsx", Notes=[["Day two"]], Clips=[["Clips"], [], header, *rows])
    found = train(
        *overrides,
        f"units={workbook(tmp_path / 'spaced.xlsx', Map=[['Phoneme', 'Viseme'], *PAIRS])}",
        f"corpus.test={workbook(tmp_path / 't.xlsx', Ids=[[n] for n, row in toy.rows.items() if 'test' in row])}",
        f"language.lexicon={workbook(tmp_path / 'words.xlsx', Words=WORDS.items())}",
    )
    assert table(found / "hypotheses.csv") == table(expected / "hypotheses.csv")
    with pytest.raises(InputError, match="has none of the lexicon's phonemes"):
        train(*overrides, f"units={write('other.csv', 'viseme,phonemes' + chr(10) + 'x,q1 q2')}")


def test_a_workbooks_numbers_and_times_are_as_they_were_typed(tmp_path):
    times = [1.5, datetime.time(0, 1, 2, 500_000), datetime.timedelta(hours=1)]
    rows = [[7.0 + n, 1, "bee", "a.mp4", time] for n, time in enumerate(times)]
    corpus = manifest.read(workbook(tmp_path / "a.xlsx", Clips=[["id", "speaker", "text", "path", "start"], *rows]))
    assert [(u.id, u.span[1]) for u in corpus.utterances] == [("7", 1.5), ("8", 62.5), ("9", 3600)]
    with pytest.raises(InputError, match="any of the sheets A, B could be meant"):
        read_confusion(workbook(tmp_path / "b.xlsx", **dict.fromkeys("AB", (["", "p", "b"], ["p", 1, 2], ["b", 3, 4]))))


def test_kaldi_ranges_are_kaldiios(write, tmp_path):
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": np.arange(80, dtype=np.float32).reshape(20, 4)})
    ranges = {"u1": "[3:9]", "u2": "[10:19,1:2]", "u3": "[:,0:1]", "u4": "[15:21]"}
    write(
        "feats.scp", "".join(f"{name} {tmp_path}/a.ark:2{part}\n" for name, part in ranges.items()) + "u5 a.ark:2[9:40]"
    )
    for name in "text", "utt2spk":
        write(name, "".join(f"u{n} a\n" for n in range(1, 6)))
    *good, bad = kaldi.read(tmp_path).utterances
    for u in good:
        assert np.array_equal(u.load().values, kaldiio.load_mat(f"{tmp_path}/a.ark:2{ranges[u.id]}"))
    with pytest.raises(InputError, match="outside its matrix"):
        bad.load()


def test_a_lexicons_punctuation_matches_text_that_has_lost_it(write):
    lexicon = write("words", "MR. m ih s t er\nno. n ah m b er\nno n ow\n¿qué? k e\nU.S. y uw eh s\n")
    found = load_lexicon({"mr", "no", "u.s", "qué"}, lexicon)
    assert {word: " ".join(*variants) for word, variants in found.items()} == {
        "mr": "m ih s t er",
        "no": "n ow",
        "qué": "k e",
        "u.s": "y uw eh s",
    }
    assert load_lexicon({"a.m"}) == {"a.m": [("ey", "eh", "m")]}


def test_align_takes_the_runs_own_map(toy, train, tmp_path):
    run = train(*toy.overrides())
    visemes = {p: row["viseme"] for row in table(run / "maps/bear.csv") for p in row["phonemes"].split()}
    clip, out = toy.folder / "ann_16.npy", tmp_path / "aligned"
    assert main(["align", str(run), str(clip), "--system", "phonemes", "--map", "bear", "--out", str(out)]) == 0
    tiers = json.loads((out / "ann_16.json").read_text())
    assert {x["text"] for x in tiers["visemes"]} == {visemes[x["text"]] for x in tiers["phonemes"]}


def test_a_visemes_name_is_not_split_by_a_slip(write):
    spaced = write("a.json", '{"p": "l\\u00e8vres ", "b": "le\\u0300vres", "s": "s", "sh": "S"}')
    assert read_map(spaced).visemes == {"lèvres": ["p", "b"], "s": ["s"], "S": ["sh"]}
    with pytest.raises(InputError, match="'Lips' and 'lips' look like one"):
        read_map(write("a.csv", "phoneme,viseme\np,lips\nb,Lips\n"))
