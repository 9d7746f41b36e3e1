"""Users' corpora, `check`, and the way out to HTK and Kaldi and back."""

import json
import re
import shutil
import unicodedata

import cv2
import kaldiio
import numpy as np
import pytest
import scipy.io
import torch
from builders import WORDS, about, film, table, word_error

from lipnet_visemes.cli.main import main
from lipnet_visemes.corpora import avletters2, htk, manifest
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Features, Video
from lipnet_visemes.formats.dictionary import read_dictionary
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.htk import format_parameters, read_mlf, read_parameters
from lipnet_visemes.formats.media import read_frames, write_video
from lipnet_visemes.formats.mmf import read_mmf
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.run import distinct_file_names

RAMP = np.arange(200, dtype=np.float32).reshape(100, 2)


def loaded(write, rows, header="id,speaker,text,path,start,end"):
    return [u.load() for u in manifest.read(write("manifest.csv", f"{header}\n{rows}")).utterances]


def test_start_and_end_cut_every_kind_of_file_alike(write, tmp_path):
    pictures = [np.full((48, 64, 3), 2 * n + 20, np.uint8) for n in range(100)]
    write_video(tmp_path / "long.mp4", [(picture, n / 25) for n, picture in enumerate(pictures)], 25)
    film(tmp_path / "gops.mp4", pictures)
    (tmp_path / "Frames é").mkdir()
    for n, picture in enumerate(pictures):
        cv2.imwrite(str(tmp_path / f"Frames é/f{n}.png"), picture)
    np.save(tmp_path / "a.npy", RAMP)
    scipy.io.savemat(tmp_path / "a.mat", {"features": RAMP, "rate": 25})
    write("a.aam", format_parameters(Features(RAMP, 25)))
    names = "long.mp4", "gops.mp4", unicodedata.normalize("NFD", "frames É"), "A.NPY", "a.mat", "C:\\Users\\me\\a.aam"
    *videos, folder, npy, mat, parameters = loaded(
        write, "".join(f'{n},s,a,{name},"2,2",0:03\n' for n, name in enumerate(names))
    )
    for video in videos:
        np.testing.assert_allclose(
            [frame.image.mean() for frame in read_frames(video)], 2 * np.arange(55, 75) + 20, atol=1.6
        )
    assert folder.frames[:, 0, 0, 0].tolist() == list(range(130, 170, 2))
    assert all(np.array_equal(features.values, RAMP[55:75]) for features in (npy, mat, parameters))
    with pytest.raises(InputError, match="ends before 9 s"):
        list(read_frames(Video(tmp_path / "long.mp4", 3, 9)))


@pytest.mark.parametrize(
    ("times", "cause"), [("3,2", "not after its start"), ("soon,", "not a time"), ('"1,500",', "thousands")]
)
def test_bad_times_name_their_line(write, times, cause):
    with pytest.raises(InputError, match=f"manifest.csv, line 2: .*{cause}"):
        loaded(write, f"a,s,a,a.npy,{times}")


def test_a_changed_long_recording_has_a_new_digest(write):
    before = digest(Video(path := write("a.mp4", "one"), 1, 2))
    assert digest(Video(path, 1, 2)) == before != digest(Video(path, 1, 3))
    write("a.mp4", "other")
    assert digest(Video(path, 1, 2)) != before


def test_a_header_that_claims_too_much_is_refused_at_once(write, tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 50)})
    np.save(tmp_path / "objects.npy", np.array([{"a": 1}]), allow_pickle=True)
    for path in tmp_path / "a.npy", tmp_path / "objects.npy", write("a.htk", b"\x7f\xff\xff\xff\0\1\0\0\x7f\xfc\0\x09"):
        with pytest.raises(InputError, match=path.name):
            read_clip(path)


def test_avletters2_tests_on_its_last_repetition(write, tmp_path):
    for name in "sp5_Z7.mov", "sp5_Z1.mov", "SP1_a1.MOV", "__MACOSX/._sp1_A1.mov", "readme.txt":
        write(name, "")
    found = [(u.id, u.speaker, u.words, u.side) for u in avletters2.read(tmp_path).utterances]
    assert found == [
        ("sp1_A1", "sp1", ("a",), "train"),
        ("sp5_Z1", "sp5", ("z",), "train"),
        ("sp5_Z7", "sp5", ("z",), "test"),
    ]


def test_htk_files_from_another_machine(write, tmp_path):
    for n, name in enumerate(["01M/sa1.vis", "02F/sa1.vis", "02F/long.vis"]):
        write(f"feats/{name}", format_parameters(Features(RAMP + n, 100)))
    write(
        "all.mlf",
        '#!MLF!#\r\n"D:\\data\\01M\\sa1.lab"\r\n0 100 SHE\r\nsp\r\n.\r\n'
        '"/home/x/02F/SA1.lab"\r\nhad\r\n.\r\n"*/part.lab"\r\nyour\r\n.\r\n',
    )
    script = write(
        "train.scp",
        "/old/disk/feats/01M/sa1.vis\nD:\\data\\feats\\02f\\sa1.vis\n\n02F/part.vis=feats/02F/long.vis[10,19]\n",
    )
    corpus = htk.read(script)
    found = [(u.id, u.speaker, u.words[0], u.load().values[0, 0], len(u.load().values)) for u in corpus.utterances]
    assert found == [
        ("01M_sa1", "01M", "she", 0, 100),
        ("02F_sa1", "02F", "had", 1, 100),
        ("02F_part", "02F", "your", 22, 10),
    ]
    assert [u.id for u in htk.read(tmp_path).utterances] == ["01M_sa1", "02F_sa1"]


def test_check_lists_everything_at_once(toy, capsys, tmp_path):
    arguments = [*toy.overrides()[:2], f"cache={tmp_path / 'cache'}"]
    assert (
        main(["check", *arguments]) == 0 and "60 utterances (15 test, 45 train), 3 speakers" in capsys.readouterr().out
    )
    toy.put("ann_0", None, "bee blorf", "train")
    (toy.folder / "ann_0.npy").unlink()
    (toy.folder / "ann_1.npy").write_bytes(b"junk")
    toy.put("ann_2", np.zeros((40, 3)))
    shutil.copy(toy.folder / "bob_19.npy", toy.folder / "bob_3.npy")
    (toy.folder / "fast.htk").write_bytes(format_parameters(Features(np.ones((90, 10), np.float32), 100)))
    toy.rows |= {
        "again": toy.rows["cy_4"],
        "fast": "fast,cy,bee,fast.htk,test\n",
        "side": "side,cy,bee,cy_1.npy,maybe\n",
    }
    toy.overrides()
    assert main(["check", *arguments]) == 1
    *lines, summary = capsys.readouterr().out.splitlines()
    expected = [
        "line 62: the id 'cy_4'",
        "line 64: the split",
        "ann_0.npy: there is no",
        "lacks 'blorf'",
        "ann_1.npy: is damaged",
    ]
    expected += [
        "bob_3: it holds the same data as bob_19",
        "ann_2: has features 3 wide, where",
        "fast: has 100 frames a second",
    ]
    assert [sum(text in line for line in lines) for text in expected] == [1] * 8 and summary.endswith("8 problems.")


def test_clips_that_overlap_across_the_split_are_not_trained_on(toy, train):
    overrides = toy.overrides()
    rows = [row.strip() + ",," for row in toy.rows.values()] + [
        toy.rows["ann_16"].replace("ann_16,", "part,").replace("test", "train").strip() + ",0.04,"
    ]
    (toy.folder / "manifest.csv").write_text("\n".join(["id,speaker,text,path,split,start,end", *rows]))
    (problem,) = table(train(*overrides, "experiment=recognise") / "problems.csv")
    assert (problem["id"], problem["action"]) == ("part", "skipped") and "ann_16" in problem["cause"]


def test_another_language_clusters_by_its_own_vowels(toy, train, write):
    sounds = dict(zip("b p m iy f aa r t uw".split(), "β ɨ m i ɸ ä ʁ t ü".split(), strict=True))  # β and ɨ look alike
    words = dict(zip(WORDS, ["bébé", "ÇA", "straße", "twö", "мама"], strict=True))
    lexicon = write(
        "lexicon.txt",
        "".join(f"{words[w]}\t{' '.join(map(sounds.get, phones.split()))}\n" for w, phones in WORDS.items()),
    )
    for name, row in toy.rows.items():
        toy.put(name, None, " ".join(map(words.get, row.split(",")[2].split())), row.split(",")[4].strip())
    for vowels, together in ("i,ä,ü", True), (write("vowels.txt", "i ä\nü ɨ"), False):
        run = train(*toy.overrides(), f"language.lexicon={lexicon}", f"language.vowels='{vowels}'")
        assert any({"β", "ɨ"} <= set(row["phonemes"].split()) for row in table(run / "maps/bear.csv")) == together
        assert word_error(run) < 30 and "мама" in (run / "hypotheses.csv").read_text("utf-8")


def test_an_imported_model_set_gives_hvites_words_and_times(shared, tmp_path, capsys):
    folder = shared / "reference/htk"
    files, expected = sorted((folder / "features").iterdir()), read_mlf(folder / "recognised.mlf")
    sources = [str(folder / name) for name in ("model.mmf", "dictionary.txt", "bigram.arpa")]
    main(
        [
            "import",
            *sources,
            "-s",
            "8",
            "-p",
            "-5",
            "--out",
            str(tmp_path / "run"),
            "--frame-rate",
            str(read_parameters(files[0]).frame_rate),
        ]
    )
    for path, words in zip(files, Recogniser.load(tmp_path / "run").transcribe(files), strict=True):
        assert [(w.text, round(w.start, 3)) for w in words] == [
            (label.name, round(label.start, 3)) for label in expected[path.stem]
        ]
    main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "out")])
    theirs, ours = read_mmf(folder / "model.mmf"), read_mmf(tmp_path / "out/htk/hmmdefs")
    for name, (states, transitions) in theirs.models.items():
        np.testing.assert_allclose(ours.models[name].transitions, transitions, atol=1e-5)
        for a, b in zip(ours.models[name].states, states, strict=True):
            np.testing.assert_allclose(np.hstack(ours.mixtures[a][1:]), np.hstack(theirs.mixtures[b][1:]), rtol=1e-5)


def test_an_exported_run_comes_back_with_the_same_words(toy, train, tmp_path, capsys):
    run, out = train(*toy.overrides(), "experiment=recognise", "units=fisher", "language.order=3"), tmp_path / "out"
    assert main(["export", str(run), "--out", str(out)]) == 0
    rows, weights = table(run / "hypotheses.csv"), (out / "htk/weights").read_text().split()
    main(
        [
            "import",
            *(str(out / "htk" / name) for name in ("hmmdefs", "dict", "lm.arpa")),
            *weights,
            "--out",
            str(tmp_path / "back"),
        ]
    )
    capsys.readouterr()
    main(["transcribe", str(tmp_path / "back"), *(str(out / f"htk/features/{row['id']}.htk") for row in rows)])
    assert capsys.readouterr().out.splitlines() == [f"{row['id']} {row['text']}" for row in rows]
    (frames,) = Recogniser.load(run).frames([toy.folder / "ann_3.npy"])
    np.testing.assert_allclose(dict(kaldiio.load_ark(str(out / "kaldi/feats.ark")))["ann_3"], frames, atol=1e-6)
    plain = "experiment=recognise", "features.deltas=0", "model.mixtures=2", "units=fisher"
    a, b = (
        table(train(f"corpus={name}", f"corpus.root={out / name}", *plain) / "results.csv") for name in ("htk", "kaldi")
    )
    assert a == b and sum(int(row["N"]) for row in a if row["unit"] == "word") == sum(
        len(row["reference"].split()) for row in rows
    )
    with pytest.raises(SystemExit, match="is not empty"):
        main(["export", str(run), "--out", str(out)])


def test_exported_triphones_name_the_models_own_densities(toy, train, tmp_path):
    run = train(*toy.overrides(), "experiment=recognise", "model=triphone", "model.mmi=0", "model.frames_per_leaf=10")
    main(["export", str(run), "--out", str(tmp_path / "out"), "--no-features"])
    models, system = read_mmf(tmp_path / "out/htk/hmmdefs"), Recogniser.load(run).system
    physical = {
        fields[0]: fields[-1] for fields in map(str.split, (tmp_path / "out/htk/hmmlist").read_text().splitlines())
    }
    graph = system.compiler.transcript(["two", "bee"])
    theirs = {
        n for name in ("sil", "sil-t+uw", "t-uw+b", "uw-b+iy", "b-iy+sil") for n in models.models[physical[name]].states
    }
    assert (
        theirs == set(system.model.density[0, torch.tensor(graph.label.astype(int))].tolist())
        and len(models.mixtures) > 33
    )


def test_a_run_runs_nothing_and_says_when_it_is_damaged_or_newer(toy, train, tmp_path):
    run = train(*toy.overrides(), "experiment=recognise")
    config = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(config.replace("lipnet_visemes.corpora.manifest.read", "os.abort"))
    with pytest.raises(SystemExit, match=r"needs os\.abort"):
        main(["export", str(run), "--out", str(tmp_path / "out")])
    assert main(["export", str(run), "--out", str(tmp_path / "out"), "--no-features"]) == 0
    (run / "models/monophone-phonemes.json").write_text('{"topology": {}}')
    with pytest.raises(InputError, match="its files are damaged"):
        Recogniser.load(run)
    (run / "run.json").write_text(json.dumps(about(run) | {"format": 99}))
    with pytest.raises(InputError, match="format 99, newer"):
        Recogniser.load(run)


def test_names_that_would_clash_on_a_disk_are_kept_apart():
    assert distinct_file_names(["a/b", "a_b", "A_B", "../x"]) == {
        "a_b": "a_b",
        "A_B": "A_B-2",
        "a/b": "a_b-3",
        "../x": "___x",
    }


def test_a_file_never_gets_another_speakers_words_or_data(write, tmp_path):
    for n, name in enumerate(["01M/feats/s1.htk", "01M/feats/s2.htk", "02M/feats/s1.htk", "02M/feats/s2.htk"]):
        write(name, format_parameters(Features(RAMP + n, 100)))
    entries = '"*/01M/s1.lab"\n0 1 b -1.5 ONE -9.0\n1 2 iy -2.5\n///\nuno\n.\n'
    entries += '"*/01M/s2.lab"\ntwo\n.\n"*/02M/s1.lab"\nthree\n.\n'
    write("words.mlf", "#!MLF!#\n" + entries)
    assert [(u.id, *u.words) for u in htk.read(tmp_path).utterances] == [
        ("01M_s1", "one"),
        ("01M_s2", "two"),
        ("02M_s1", "three"),
    ]
    np.save(tmp_path / "001.npy", RAMP)
    with pytest.raises(InputError, match=r"bob/001\.npy: there is no such file"):
        loaded(write, "a,ann,a,001.npy,,\nb,bob,a,/mnt/unplugged/bob/001.npy,,")


def test_check_finds_overlapping_htk_segments_and_missing_sounds(write, toy, capsys, tmp_path):
    write("h/long.htk", format_parameters(Features(RAMP, 100)))
    write("h/words.mlf", '#!MLF!#\n"*/a.lab"\nbee\n.\n"*/b.lab"\nbee\n.\n')
    write("h/test.scp", "b.htk=long.htk[30,99]\n")
    assert main(["check", "corpus=htk", f"corpus.root={write('h/train.scp', 'a.htk=long.htk[25,90]')}"]) == 1
    assert "a: it holds the same data as b" in capsys.readouterr().out
    write(
        "manifest.csv",
        "id,speaker,text,path,split,sound\n" + "".join(row.strip() + ",gone.wav\n" for row in toy.rows.values()),
    )
    assert main(["check", "corpus=manifest", f"corpus.root={tmp_path}"]) == 1
    assert capsys.readouterr().out.count("gone.wav: there is no such file") == 60


def test_an_export_of_a_sample_holds_only_what_the_run_used(toy, train, tmp_path):
    run = train(*toy.overrides(), "experiment=recognise", "corpus.max_per_speaker=12")
    main(["export", str(run), "--out", str(tmp_path / "out"), "--speaker", "new"])
    numbers = {
        side: re.findall(r"_(\d+)", (tmp_path / f"out/htk/{side}.scp").read_text()) for side in ("train", "test")
    }
    assert len(numbers["train"] + numbers["test"]) == 36 and max(map(int, numbers["train"])) < 15 <= min(
        map(int, numbers["test"])
    )


@pytest.mark.parametrize("text", ["bin 1 b ih n\nblue 1e-05 b l uw\n", "BIN [BIN LID] 1. b ih n\nBLUE [] b l uw\n"])
def test_probabilities_and_output_symbols_are_not_phones(write, text):
    assert read_dictionary(write("lexicon.txt", text)) == (
        {"bin": [("b", "ih", "n")], "blue": [("b", "l", "uw")]},
        {*"b ih n l uw".split()},
    )
