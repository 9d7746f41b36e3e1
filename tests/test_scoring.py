import functools
import random

import pytest

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.tables import format_rows
from lipnet_visemes.scoring.alignment import align
from lipnet_visemes.scoring.confusion import Confusion, read_confusion


@functools.cache
def least_cost(reference, hypothesis):
    if not (reference and hypothesis):
        return 7 * len(reference + hypothesis)
    diagonal = least_cost(reference[1:], hypothesis[1:]) + 10 * (reference[0] != hypothesis[0])
    return min(diagonal, least_cost(reference[1:], hypothesis) + 7, least_cost(reference, hypothesis[1:]) + 7)


def test_alignments_have_the_least_cost_and_use_every_token():
    rng = random.Random(0)
    references, hypotheses = ([tuple(rng.choices("abc", k=rng.randrange(12))) for _ in range(300)] for _ in range(2))
    for a, b, (h, d, s, i) in zip(references, hypotheses, align(references, hypotheses).by_utterance(), strict=True):
        assert (h + d + s, h + s + i, 10 * s + 7 * (d + i)) == (len(a), len(b), least_cost(a, b))


def test_an_empty_hypothesis_counts_as_deletions():
    summary = align([["a", "b"], ["c", "d"]], [[], ["c", "d", "e"]]).counts().summary()
    assert summary == {"N": 4, "H": 2, "D": 2, "S": 0, "I": 1, "correctness": 50, "accuracy": 25}


def test_confusions_and_their_file(write):
    confusion = Confusion.of(align([["=a", "b"], ["b"], ["b"]], [["b", "b"], [], ["b", "=a"]]))
    assert (confusion.labels, confusion.table.tolist()) == (["=a", "b"], [[0, 1, 0], [0, 2, 1], [1, 0, 0]])
    assert confusion.counts() == (2, 1, 1, 1)
    again = read_confusion(write("confusion.csv", format_rows(confusion.rows())))
    assert (again.labels, again.table.tolist()) == (confusion.labels, confusion.table.tolist())


@pytest.mark.parametrize(
    "text",
    [
        ",b,p\nb,5,2\np,0,7\n",
        "\ufeffSpeaker 1;;\r\n;;\r\ntrue;P;B\r\nb;2;5\r\np;7;\r\n",
        '"b","p"\n"b",5,2\n"p",0,7\n',
        "\tb\tp\tTotal\nb\t5\t2.0\t7\np\t0\t7\t7\nTotal\t5\t9\t14\n",
        ",b,p,Del,%c\nb,5,2,1,71.4\np,0,7,0,100\nIns,3,0\n",
    ],
)
def test_confusion_files_as_people_save_them(write, text):
    confusion = read_confusion(write("confusion.csv", text))
    assert (confusion.labels, confusion.matrix.tolist()) == (["b", "p"], [[5, 2], [0, 7]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",b,p\nb,5,x\np,0,7\n", "line 2: 'x' is not a count"),
        (",b,p\nb,5,-1\np,0,7\n", "line 2: '-1' is not a count"),
        (",b,p\nb,5\np,0,7\n", "line 2: has 1 counts"),
        (",b,p\nb,5,1,1\np,0,7\n", "line 2: the cell '1' has no label"),
        (",b,b\nb,5,1\np,0,7\n", "b occurs twice"),
        ("5,1\n0,7\n", "needs the same labels"),
        ("", "needs the same labels"),
    ],
)
def test_bad_confusion_files(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_confusion(write("confusion.csv", text))
