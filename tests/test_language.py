import math

import pytest

from lipnet_visemes.errors import InputError
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.language.ngrams import ENTER, EXIT, estimate_ngrams, load_ngrams
from lipnet_visemes.language.topology import standard_topology

ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 YES -0.25
-0.3 no
\\2-grams:
-0.1 <s> YES
-0.2 YES </s>
\\end\\
"""


def test_cmudict_gives_variants_without_stress_and_leaves_out_unknown_words():
    lexicon = load_lexicon(["read", "z", "a", "qqqzx"], special={"a": [("ey",)]})
    assert lexicon == {
        "a": [("ey",)],
        "read": [("r", "eh", "d"), ("r", "iy", "d")],
        "z": [("z", "iy"), ("z", "eh", "d")],
    }


@pytest.mark.parametrize(
    "text",
    [
        "to t uw\nto t ah\n'em ah m\n",
        "\ufeff;;; CMUdict\r\nTO  T UW1\r\nTO(2)  T AH0 # weak\r\n\r\n'EM  AH0 M\r\n",
        "!ENTER [] sil\nTO [to] 0.7 t uw sp\nTO [to] 0.3 t ah sp\nTO t ah sil\n\\'EM\tah m sp\n",
    ],
)
def test_lexicon_forms(write, text):
    lexicon = load_lexicon(["to", "'em", "!enter"], write("lexicon.txt", text))
    assert lexicon == {"'em": [("ah", "m")], "to": [("t", "uw"), ("t", "ah")]}


def test_letter_case_is_kept_in_another_alphabet(write):
    lexicon = load_lexicon(["schön", "sie"], write("lexicon.txt", "Scho\u0308n S 2: n\nsie s i:\n"))
    assert lexicon == {"schön": [("S", "2:", "n")], "sie": [("s", "i:")]}


def test_a_word_without_phones_is_named(write):
    with pytest.raises(InputError, match="line 2: 'b' has no phones"):
        load_lexicon(["b"], write("lexicon.txt", "a ey\nb\n"))


def test_every_history_sums_to_one():
    bigram = estimate_ngrams([["a", "b"], ["a", "a"], ["a"], ["a", "c"], ["b", "c"]], ["a", "b", "c", "unseen"])
    assert bigram.followers[ENTER]["a"] == pytest.approx(math.log(3.5 / 5))
    for history, row in bigram.followers.items():
        backed_off = {word: bigram.backoffs[history] + score for word, score in bigram.unigrams.items()}
        assert sum(map(math.exp, (backed_off | row).values())) == pytest.approx(1)


def test_arpa(write):
    bigram = load_ngrams(write("lm.arpa", ARPA))
    assert bigram.words == ["no", "yes"]
    assert math.exp(bigram.followers["yes"][EXIT]) == pytest.approx(10**-0.2)
    assert math.exp(bigram.backoffs[ENTER] + bigram.unigrams["no"]) == pytest.approx(10**-0.8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ARPA[: ARPA.index("-0.2 YES")], "cut short"),
        (ARPA.replace("-0.3", "nan"), "line 9"),
        ("yes no\n", "not an ARPA file"),
    ],
)
def test_bad_arpa(write, text, cause):
    with pytest.raises(InputError, match=cause):
        load_ngrams(write("lm.arpa", text))


def test_graph_size_is_linear_in_the_vocabulary():
    def arcs(size):
        words = [f"w{n}" for n in range(size)]
        compiler = Compiler(standard_topology(["a", "b"]), {word: [("a", "b")] for word in words})
        return len(compiler.grammar(estimate_ngrams([words], words)).source)

    assert arcs(300) - arcs(200) == arcs(200) - arcs(100)


def test_phones_are_named_alike_whichever_words_are_looked_up(write):
    path = write("lexicon.txt", "three T r i\ntwo t u\n")
    assert load_lexicon(["three"], path) == {"three": [("T", "r", "i")]}
