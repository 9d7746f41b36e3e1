from collections import Counter

import kaldiio
import numpy as np
import pytest

from lipnet_visemes.corpora import avletters, demo, grid, kaldi, manifest
from lipnet_visemes.corpora.corpus import TEST, TRAIN, Corpus, Utterance
from lipnet_visemes.corpora.splits import Split, cut_folds
from lipnet_visemes.errors import InputError

CORPUS = Corpus("toy", [Utterance(f"{s}_{n}", s, (f"w{n % 10}",), None) for s in ("a", "b", "c") for n in range(20)])


def ids(utterances, side):
    return {u.id for u in utterances if u.side == side}


def test_grid_names_spell_what_the_alignments_say(shared):
    corpus = grid.read(shared / "data/grid")
    assert len(corpus.utterances) == 900
    for u in corpus.utterances:
        lines = (shared / f"data/grid/alignments/s1/{u.id[3:]}.align").read_text().splitlines()
        assert u.words == tuple(word for *_, word in map(str.split, lines) if word not in ("sil", "sp"))
    assert len(ids(Split().assign(corpus, 0)[0], TEST)) == 200


def test_grid_as_it_is_downloaded(write, tmp_path):
    for name in "s2/video/mpg_6000/swwzzp.mpg", "s10_processed/bbaf2n.MPG", "__MACOSX/s2/bbaf2n.mpg", "s2/._bbaf2n.mpg":
        write(name, "")
    found = {u.id: (u.speaker, " ".join(u.words)) for u in grid.read(tmp_path).utterances}
    assert found == {
        "s2_swwzzp": ("s2", "set white with z zero please"),
        "s10_bbaf2n": ("s10", "bin blue at f two now"),
    }


def test_avletters(shared):
    utterances = avletters.read(shared / "data/avletters").utterances
    assert Counter(u.side for u in utterances) == {TRAIN: 520, TEST: 260}
    assert (utterances[0].id, utterances[0].words, utterances[0].load().frames.shape[1:]) == (
        "A1_Anya",
        ("a",),
        (60, 80, 1),
    )


def test_manifest(write):
    path = write("in here/list.csv", "ID;Speaker;Text;Path;Split\r\nu1;Zoë;Bin, blue.;a b\\u1.npy;Test\r\n")
    write("in here/a b/u1.npy", "")
    np.save(path.parent / "a b/u1.npy", np.ones((4, 2)))
    (u,) = manifest.read(path, 30).utterances
    assert (u.id, u.speaker, u.words, u.side, u.load().frame_rate) == ("u1", "Zoë", ("bin", "blue"), TEST, 30)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,s,x,a.npy,train\na,s,x,b.npy,test", "line 3: the id 'a' is on line 2 too"),
        ("a,s,x,a.npy,tset", "line 2: the split is 'tset'"),
        ("a,,x,a.npy,test", "line 2: has no speaker"),
    ],
)
def test_bad_manifests(write, rows, cause):
    with pytest.raises(InputError, match=cause):
        manifest.read(write("list.csv", f"id,speaker,text,path,split\n{rows}\n"))


@pytest.mark.parametrize("reader", [grid, avletters, kaldi, manifest])
def test_a_missing_root_is_named(reader, tmp_path):
    with pytest.raises(InputError, match="nowhere"):
        reader.read(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"needs corpus\.root="):
        reader.read(None)


def test_the_demo_follows_its_seed():
    first, again, other = (demo.read(1, 1, seed).utterances[0] for seed in (0, 0, 1))
    assert first.words == again.words != other.words
    assert np.array_equal(first.load().frames, again.load().frames)


def test_ways_to_name_the_test_set(write):
    listed = write("test.list", "\ufeffa_1\r\n\r\nc_2\r\n")
    assert Counter(u.speaker for u in Split().assign(CORPUS, 0)[0] if u.side == TEST) == {"a": 4, "b": 4, "c": 4}
    assert ids(Split(test=listed).assign(CORPUS, 0)[0], TEST) == {"a_1", "c_2"}
    unseen = Split(speakers=["a"], test_speakers=["c"]).assign(CORPUS, 0)[0]
    assert Counter((u.speaker, u.side) for u in unseen) == {("a", TRAIN): 20, ("c", TEST): 20}
    both = Split(test=listed, test_speakers=["c"]).assign(CORPUS, 0)[0]
    assert (ids(both, TEST), {u.speaker for u in both if u.side == TRAIN}) == ({"c_2"}, {"a", "b"})


def test_a_mistyped_test_id_is_not_trained_on(write):
    typed = write("test.list", 'My test set\r\n\r\n"a_1";x\r\nC:\\clips\\A_2.mpg\r\n')
    assert ids(Split(test=typed).assign(CORPUS, 0)[0], TEST) == {"a_1", "a_2"}
    with pytest.raises(InputError, match="line 1: 'a_1,a_2' could mean several"):
        Split(test=write("test.list", "a_1,a_2\n")).assign(CORPUS, 0)
    with pytest.raises(InputError, match="no speaker z; it has a, b, c"):
        Split(speakers=["z"]).assign(CORPUS, 0)


def test_a_sample_is_seeded_usable_and_blind_to_the_test_data():
    split = Split(max_per_speaker=10)
    utterances = split.assign(CORPUS, 0)[0]

    def sample(seed, usable):
        return split.sample(utterances, lambda some: [usable(u) for u in some], seed)

    kept = sample(0, lambda u: u.side == TEST or u.words != ("w3",))
    assert Counter(u.speaker for u in kept) == {"a": 10, "b": 10, "c": 10}
    assert all(u.words != ("w3",) for u in kept if u.side == TRAIN)
    assert ids(sample(0, lambda u: u.side == TRAIN and u.words != ("w3",)), TRAIN) == ids(kept, TRAIN)
    assert Split(max_per_speaker=20).sample(utterances, None, 0) == utterances
    assert sample(0, bool) != sample(1, bool)


def test_folds_share_out_speakers_and_repetitions():
    folds = cut_folds(CORPUS.utterances, 5, False, 0)
    assert sorted(name for fold in folds for name in fold) == sorted(u.id for u in CORPUS.utterances)
    for fold in folds:
        held = [u for u in CORPUS.utterances if u.id in fold]
        assert Counter(u.speaker for u in held) == {"a": 4, "b": 4, "c": 4}
        assert len({(u.speaker, u.words) for u in held}) == 12
    assert [{name[0] for name in fold} for fold in cut_folds(CORPUS.utterances, 5, True, 0)] == [{"a"}, {"b"}, {"c"}]


def test_one_speaker_spelled_two_ways_cannot_sit_on_both_sides():
    corpus = Corpus("toy", [*CORPUS.utterances, Utterance("x", "C", ("w1",), None)])
    with pytest.raises(InputError, match="'C' and 'c' look like one"):
        Split(test_speakers=["c"]).assign(corpus, 0)


def test_a_damaged_matrix_spoils_only_its_own_utterance(write, tmp_path):
    kaldiio.save_ark(str(tmp_path / "f.ark"), {"a": np.ones((4, 2)), "b": np.ones((4, 2))}, str(tmp_path / "feats.scp"))
    write("f.ark", (tmp_path / "f.ark").read_bytes()[:-3])
    write("text", "a x\nb y\n"), write("utt2spk", "a s\nb s\n"), write("frame_shift", "0.04\n")
    a, b = kaldi.read(tmp_path).utterances
    assert (a.load().values.shape, a.load().frame_rate) == ((4, 2), 25)
    with pytest.raises(InputError, match="'b' is damaged"):
        b.load()
