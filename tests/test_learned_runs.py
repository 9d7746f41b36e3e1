"""`learned` as users meet it: in a run, its report, `cluster` and `align`."""

import json

import numpy as np
import pytest
from builders import Toy, about, table, word_error
from scipy.ndimage import gaussian_filter1d
from scipy.stats import permutation_test

import lipnet_visemes as lv
from lipnet_visemes.cli.main import main
from lipnet_visemes.corpora.corpus import BRITISH_LETTERS
from lipnet_visemes.formats import rhubarb
from lipnet_visemes.language.lexicon import load_lexicon, phones_of
from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.visemes.maps import load_map

SLOTS = (
    "bin lay place set",
    "blue green red white",
    "at by in with",
    "a b c d e f g h i j k l m n o p q r s t u v x y z",
    "zero one two three four five six seven eight nine",
    "again now please soon",
)


@pytest.mark.slow
def test_planted_groups_and_their_number_are_found_in_grids_words(tmp_path, write):
    """Most phonemes have few contexts there, and each shows 40% of its neighbours."""
    rng, slots = np.random.default_rng(0), [slot.split() for slot in SLOTS]
    lexicon = load_lexicon({word for slot in slots for word in slot}, special=BRITISH_LETTERS)
    lexicon = {word: variants[:1] for word, variants in lexicon.items()}
    planted = load_map("neti").over(phones_of(lexicon))
    poses, clips = {viseme: rng.normal(size=8) for viseme in [*planted.visemes, "rest"]}, []
    sentences = [[str(rng.choice(slot)) for slot in slots] for _ in range(400)]
    for words in sentences:
        targets = np.array([poses[viseme] for viseme in ("rest", *planted.translate(words, lexicon), "rest")])
        targets[1:-1] = 0.6 * targets[1:-1] + 0.2 * (targets[:-2] + targets[2:])
        frames = gaussian_filter1d(targets.repeat([9, *rng.integers(2, 6, len(targets) - 2), 9], axis=0), 0.7, axis=0)
        clips.append(frames + rng.normal(0, 0.3, frames.shape))
    path = write("lexicon.txt", "".join(f"{word} {' '.join(phones)}\n" for word, (phones,) in lexicon.items()))
    corpus = lv.Corpus.from_arrays(clips, list(map(" ".join, sentences)), frame_rate=25)
    quick = "model.mixtures=4", "validation.enough_words=1", "callbacks.evaluation.confidence=false"
    run = lv.train(corpus, *quick, language={"lexicon": path}, out=tmp_path / "run", cache=tmp_path / "cache")
    assert sorted(run.maps["learned"].values()) == sorted(planted.visemes.values())


@pytest.fixture(scope="module")
def toy_run(train, tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("toy"))
    return toy, train(*toy.overrides(), "callbacks.clustering.size=6", "units=[random,random-3,lee]")


def test_every_map_is_trained_saved_and_measured(toy_run):
    _, run = toy_run
    (rival, *_), maps = about(run)["learned"]["rivals"]["learned"], lv.load(run).maps
    assert [system["map"] for system in about(run)["systems"]][:4] == ["phonemes", "learned", "bear", rival]
    assert sorted(map(len, maps["random"].values())) == sorted(map(len, maps["learned"].values()))
    assert len(maps["random-3"]) == 3 and len(maps[rival]) == len(maps["learned"]) == 6
    for row in table(run / "tables/measures.csv"):
        name = row["Map"]
        assert json.loads((run / f"maps/{name}.json").read_text()) == maps.pop(name)
        assert float(row["Word error"]) == pytest.approx(word_error(run, name), abs=1e-3)
        assert 0 < float(row["Looks"]) <= 100 and -1 <= float(row["Resampled"]) <= 1
    assert not maps
    for name in "sizes", "merges", "profiles", "training":
        assert (run / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_paired_test_is_scipys_and_is_in_the_reports_sentence(toy_run):
    _, run = toy_run
    rows = table(run / "hypotheses.csv")

    def errors(name):
        pairs = [(row["reference"].split(), row["text"].split()) for row in rows if row["map"] == name]
        return np.array([sum(align([said], [heard]).counts()[1:]) for said, heard in pairs])

    (test,) = (row for row in table(run / "tables/paired-tests.csv") if row["Against"] == "random-3")
    differences = errors("learned") - errors("random-3")
    exact = permutation_test([differences], np.sum, permutation_type="samples", n_resamples=np.inf, vectorized=True)
    assert float(test["p"]) == pytest.approx(exact.pvalue, rel=1e-4)
    page = (run / "report.html").read_text()
    assert "With 6 visemes, learned " in page and f": {word_error(run, 'learned'):.1f}% word error against" in page


def test_tables_of_phonemes_are_also_in_the_ipa(toy_run):
    _, run = toy_run
    spelled = {phone for row in table(run / "tables/map-lee-ipa.csv") for phone in row["Phonemes"].split()}
    assert spelled == {*"bpmftiu", "\N{LATIN SMALL LETTER ALPHA}", "ɹ"}
    latex = (run / "tables/map-lee-ipa.tex").read_text()
    assert latex.isascii() and r"\textipa{A}" in latex


def test_align_writes_rhubarbs_cues(toy_run, tmp_path):
    toy, run = toy_run
    said = toy.rows["ann_0"].split(",")[2]
    command = ["align", str(run), str(toy.folder / "ann_0.npy"), "--text", said, "--system", "phonemes", "--map", "lee"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    shapes = {"bee": "AB", "pea": "AB", "far": "GDB", "two": "BF", "moo": "AF"}
    expected = "X" + "".join(shapes[word] for word in said.split()).replace("BB", "B") + "X"
    lines = [line.split("\t") for line in (tmp_path / "rhubarb/ann_0.tsv").read_text().splitlines()]
    cues = json.loads((tmp_path / "rhubarb/ann_0.json").read_text())["mouthCues"]
    assert "".join(cue["value"] for cue in cues) == expected
    assert lines == [*([f"{cue['start']:.2f}", cue["value"]] for cue in cues), [f"{cues[-1]['end']:.2f}", "X"]]
    assert main([*command, "--out", str(tmp_path), "--force", "--cues", "visemes"]) == 0
    named = {cue["value"] for cue in json.loads((tmp_path / "rhubarb/ann_0.json").read_text())["mouthCues"]}
    assert named == {"X", *(viseme["text"] for viseme in json.loads((tmp_path / "ann_0.json").read_text())["visemes"])}


def test_a_clusterer_that_fails_on_resampled_data_loses_no_run(toy, tmp_path):
    calls = []

    def fragile(evidence, size):
        calls.append(size)
        return {"all": evidence.phonemes} if len(calls) % 2 else 1 / 0

    toy.overrides()
    settings = {"model": lv.Monophone(mixtures=1, passes=2), "out": tmp_path / "run", "cache": tmp_path / "cache"}
    run = lv.train(lv.read_corpus("manifest", toy.folder), "experiment.published=none", clusterer=fragile, **settings)
    assert float(table(run.folder / "map-measures.csv")[0]["resampled"]) == 1
    assert any("ZeroDivisionError" in note for note in about(run.folder)["notes"])


def test_cues_cover_the_recording_in_hundredths():
    shapes = [("A", 0.0, 0.104), ("A", 0.104, 0.2), ("B", 0.2, 0.203), ("C", 0.203, 0.3), ("D", 0.5, 0.579)]
    cues = rhubarb.cues_of(shapes, 0.579)
    assert cues == [(0, 0.2, "A"), (0.2, 0.3, "C"), (0.3, 0.5, "X"), (0.5, 0.57, "D")]
    assert rhubarb.format_tsv(rhubarb.cues_of([], 0.29)) == "0.00\tX\n0.29\tX\n"


def test_cluster_gives_a_map_of_the_size_that_is_asked(write, capsys):
    rows = "p,9,5,0,1,0,0 b,4,9,1,0,0,0 f,0,1,9,4,0,0 v,1,0,5,9,0,0 aa,0,0,0,0,9,1 sil,0,0,0,0,1,9".split()
    matrix = write("m.csv", "\n".join([",p,b,f,v,aa,sil", *rows]))
    main(["cluster", str(matrix), "--size", "3", "--json"])
    assert sorted(map(sorted, json.loads(capsys.readouterr().out).values())) == [["aa"], ["b", "p"], ["f", "v"]]
    for flags, message in (
        (["6"], "from 2 to the matrix's 5"),
        (["3", "--min-rate", "0.1"], "--min-rate does not apply"),
    ):
        with pytest.raises(SystemExit, match=message):
            main(["cluster", str(matrix), "--size", *flags])
