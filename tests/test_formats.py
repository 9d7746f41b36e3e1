import pickle
import struct

import kaldiio
import numpy as np
import pytest
import scipy.io
from builders import film

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.files import read_clip
from lipnet_visemes.formats.htk import read_mlf
from lipnet_visemes.formats.kaldi import read_ark, read_scp
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.formats.mmf import read_mmf
from lipnet_visemes.formats.tables import format_rows, read_rows
from lipnet_visemes.formats.transcripts import read_transcripts

MATRICES = {"a": np.arange(6, dtype=np.float32).reshape(3, 2) + 0.5, "b": np.full((1, 2), 0.5, np.float32)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("text", "u1 bin blue\nu2\nu3 it's café\n"),
        ("a.txt", "\ufeffu1\tBin - 'blue'.\r\n\r\nu2 \r\nu3 It\u2019s, cafe\u0301!\r\n"),
        ("a.csv", 'Readers\n\nText;ID\n"Bin, blue";u1\n;u2\n;\nit\'s café;u3\n'),
        ("a.tsv", "id\tspeaker\ttext\nu1\ts\tbin blue\nu2\ts\nu3\ts\tit's café\n"),
        (
            "a.mlf",
            '#!MLF!#\n"*/u1.rec"\n0 1 !ENTER\n1 5 bin -3.2\n5 9 BLUE -1\n.\n"C:\\me\\u2.lab"\n.\n'
            '"/x/u3.lab"\nit\\\'s\ncaf\\303\\251\n.\n',
        ),
    ],
)
def test_transcript_forms(write, name, text):
    assert read_transcripts(write(name, text)) == {"u1": ("bin", "blue"), "u2": (), "u3": ("it's", "café")}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("text", "u1 a\nu1 b\n", "line 2: the id 'u1' occurs twice"),
        ("text", "u1 café".encode("cp1252"), "save it as UTF-8"),
        ("text", "u1 a".encode("utf-16-le"), "save it as UTF-8"),
        ("a.csv", "who,when,what\nu1,2,a\n", "columns id, text"),
        ("a.csv", "id,text\nu1,a, b\n", "line 2: has more cells"),
        ("a.csv", 'id,text\nu1,"a\nu2,b\n', "line 2: a quotation mark is never closed"),
        ("a.mlf", '#!MLF!#\n"*/a.lab"\nx\n"*/b.lab"\ny\n.\n', "line 4: the entry before"),
        ("a.mlf", '#!MLF!#\n"*/a.lab"\nx\n', "cut short"),
    ],
)
def test_bad_transcripts(write, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_transcripts(write(name, content))


def test_mlf_stems_that_repeat_take_their_folders(write):
    table = read_mlf(write("a.mlf", '#!MLF!#\n"01M/sa1.vis"\n0 5000000 x\n.\n"02M/sa1.vis"\n7\n.\n'))
    assert table == {"01M_sa1": [("x", 0, 0.5)], "02M_sa1": [("7", None, None)]}


def test_text_that_looks_like_a_formula_stays_text(write):
    cells = ["=1+1", "@x", "-a", "'=b", "'em", "a,b"]
    assert format_rows([[*cells, -2.5]]) == "'=1+1,'@x,'-a,''=b,'em,\"a,b\",-2.5\n"
    assert read_rows(write("a.csv", format_rows([cells]))) == [(1, cells)]


@pytest.mark.parametrize("options", [{}, {"text": True}, {"compression_method": 3}])
def test_kaldi_archives(tmp_path, options):
    kaldiio.save_ark(str(tmp_path / "f.ark"), MATRICES, scp=str(tmp_path / "f.scp"), **options)
    for found in (
        dict(read_ark(tmp_path / "f.ark")),
        {key: entry.read() for key, entry in read_scp(tmp_path / "f.scp").items()},
    ):
        assert found.keys() == MATRICES.keys()
        np.testing.assert_allclose(found["a"], MATRICES["a"], atol=1e-3)


def test_data_files_run_nothing(write, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return marker.touch, ()

    with pytest.raises(InputError, match="commands are never run"):
        list(read_scp(write("f.scp", f"a touch {marker} |\n")))
    with pytest.raises(InputError, match="not a Kaldi matrix"):
        list(read_ark(write("f.ark", b"a PKL" + pickle.dumps(Payload()))))
    np.save(tmp_path / "f.npy", np.array([Payload()]))
    with pytest.raises(InputError, match="plain arrays"):
        read_clip(tmp_path / "f.npy")
    assert not marker.exists()


def test_damaged_binary_files_are_named(write, tmp_path):
    kaldiio.save_ark(str(tmp_path / "f.ark"), MATRICES)
    with pytest.raises(InputError, match="'b' is damaged"):
        list(read_ark(write("cut.ark", (tmp_path / "f.ark").read_bytes()[:-3])))
    with pytest.raises(InputError, match="not a whole HTK parameter file"):
        read_clip(write("a.htk", struct.pack(">iihH", 2**31 - 1, 400000, 8, 9) + bytes(8)))
    for name in "a.mat", "a.npz", "a.npy":
        for content in b"", b"PK\3\4 nothing of the kind" * 20:
            with pytest.raises(InputError, match=name):
                read_clip(write(name, content))
    with pytest.raises(InputError, match="cut short"):
        read_mmf(write("a.mmf", '~h "a" <BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> 2 0.1'))


def test_matlab_pictures_are_column_major(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (4, 6, 8))
    columns = np.stack([frame.flatten(order="F") for frame in frames], axis=1)
    scipy.io.savemat(tmp_path / "a.mat", {"vid": columns.astype(float), "siz": [6, 8, 4]})
    assert np.array_equal(read_clip(tmp_path / "a.mat").frames[..., 0], frames)


def test_a_video_is_read_upright_and_refused_if_cut_short(tmp_path, write):
    images = np.random.default_rng(0).integers(0, 99, (50, 32, 48, 3), np.uint8)
    images[:, :8] = 255
    frames = list(read_frames(film(tmp_path / "whole.mp4", images, rotation=90)))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 25)
    assert frames[0].image.shape == (48, 32, 3) and frames[0].image[:, :6].min() > 200
    content = (tmp_path / "whole.mp4").read_bytes()
    with pytest.raises(InputError, match=r"cut\.mp4: is cut short or damaged: only \d+ of its 50 frames"):
        list(read_frames(write("cut.mp4", content[: len(content) // 2])))


def test_a_videos_title_need_not_be_utf8(tmp_path, write):
    content = film(tmp_path / "a.mp4", np.zeros((3, 32, 48, 3), np.uint8)).read_bytes()
    assert b"VideoHandler" in content
    assert len(list(read_frames(write("b.mp4", content.replace(b"VideoHandler", b"Vid\xe9oHandler"))))) == 3
