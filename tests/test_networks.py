from functools import partial

import numpy as np
import pytest
import torch
from builders import table, word_error

from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import viterbi
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import stack
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.networks.lipnet import LipNet
from lipnet_visemes.neural.augmentation import Augmentation
from lipnet_visemes.neural.ctc import BLANK, Ctc
from lipnet_visemes.neural.network import CtcScorer
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.store.run import Run
from lipnet_visemes.visemes.maps import VisemeMap

LEXICON = {"see": [("s", "iy")], "each": [("iy", "ch")], "pub": [("p", "ah", "b")], "amp": [("ae", "m", "p")]}
CHARACTERS = VisemeMap("characters", {}, "characters")
LABIALS = VisemeMap("labials", {"sil": ["b", "m", "p"], "two words": ["iy"]}).over("s iy ch p ah b ae m".split())


@pytest.mark.parametrize("units", [CHARACTERS, VisemeMap("words", {}, "words"), LABIALS])
def test_the_loss_and_its_gradient_are_those_of_torchs_ctc(units):
    ctc, sentences = Ctc(units.spell(LEXICON)), [["see", "each"], ["amp", "pub", "pub"], []]
    graph = stack(list(map(Compiler(ctc.topology, ctc.lexicon).transcript, sentences)))
    logits = torch.randn(3, 25, len(ctc.tokens) + 1, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    logits[:, 0, BLANK] = -1e4  # the first frame is sil's
    scores = logits.requires_grad_().log_softmax(2)
    free = torch.zeros(1, len(ctc.topology.transitions))
    ours = -forward_backward(scores.flatten(0, 1)[None], free, ctc.density[None], graph, np.arange(4) * 25)[0]
    spelled = [
        ["sil", *(t for word in words for t in (*ctc.spellings[word][0], "sp")), "sil"] for words in sentences[:2]
    ]
    targets = torch.tensor([ctc.tokens.index(token) + 1 for spelling in spelled for token in spelling])
    theirs = torch.nn.functional.ctc_loss(
        scores[:2].transpose(0, 1), targets, [25] * 2, list(map(len, spelled)), reduction="none"
    )
    torch.testing.assert_close(ours[:2], theirs, atol=1e-6, rtol=0)
    gradients = (torch.autograd.grad(x.sum(), logits, retain_graph=True) for x in (ours[:2], theirs))
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


def test_outputs_decode_to_words_through_the_lexicon():
    ctc = Ctc(CHARACTERS.spell(LEXICON))
    compiler = Compiler(ctc.topology, ctc.lexicon)
    outputs = np.array(
        [0 if t == "-" else ctc.tokens.index(t) + 1 for t in "sil - s s e - e sp a m p p - sp sil -".split()]
    )
    scores, free = 9 * torch.eye(len(ctc.tokens) + 1)[outputs][None], torch.zeros(1, len(ctc.topology.transitions))
    graph = compiler.grammar(estimate_ngrams([["pub"]], LEXICON))
    (((path,),),) = viterbi(scores, free, ctc.density[None], graph, [0, len(outputs)])
    assert path.timed_words(compiler.words, ctc.topology) == [("see", 2, 7), ("amp", 8, 13)]
    assert "".join(ctc.collapse(outputs)) == "seeamp"


def test_lipnet_has_the_papers_size_and_ignores_padding():
    convolutions = 3 * 75 * 32 + 32 * 75 * 64 + 64 * 27 * 96 + 2 * (32 + 64 + 96)
    recurrent = 2 * 3 * 256 * (96 * 3 * 6 + 256 + 2) + 2 * 3 * 256 * (512 + 256 + 2)
    assert sum(map(torch.numel, LipNet((50, 100, 3), 28).parameters())) == convolutions + recurrent + 513 * 28
    network = CtcScorer(partial(LipNet, width=0.1), (50, 100, 1), LEXICON).eval()
    clips = torch.randint(256, (2, 9, 50, 100, 1), dtype=torch.uint8)
    with torch.no_grad():
        alone = network.scores(Batch.of([clips[0, :5].numpy(), clips[1, :0].numpy(), clips[1].numpy()], None))
        torch.testing.assert_close(network(clips, np.array([5, 9])), alone)


def test_augmentation():
    rng, clips = np.random.default_rng(0), torch.rand(40, 2, 6, 8, 3)
    moved = Augmentation(warp=0).pictures(clips, rng)
    same, mirrored = ((moved - view).abs().amax((1, 2, 3, 4)) < 1e-4 for view in (clips, clips.flip(3)))
    assert (same ^ mirrored).all() and 10 < mirrored.sum() < 30
    counts = np.bincount(np.bincount(Augmentation(mask=0).frames(20_000, rng).astype(int)))
    assert counts / 20_000 == pytest.approx([0.05, 0.9, 0.05], abs=0.01)
    assert len(set(Augmentation(jitter=0).frames(20_000, rng))) / 20_000 == pytest.approx(0.9, abs=0.02)


TINY = "model=lipnet", "model.width=0.2", "corpus.talkers=1", "corpus.vocabulary=3", "training.batch_size=2"
TINY += "features.rows=32", "features.columns=48"


@pytest.mark.cuda
@pytest.mark.slow
def test_a_small_lipnet_learns_and_its_run_transcribes(train):
    plain = "model.dropout=0", "model.augmentation.warp=0", "model.augmentation.mask=0", "units=characters"
    schedule = "training.epochs=30", "training.learning_rate=0.005"
    run = train(*TINY, *plain, *schedule, "corpus.sentences=15", "experiment=recognise")
    assert word_error(run, "characters") < 35
    words = Recogniser.load(run).transcribe(sorted((run / "examples").iterdir()))
    assert [" ".join(word.text for word in sentence) for sentence in words] == [
        r["text"] for r in table(run / "hypotheses.csv")[:3]
    ]


@pytest.mark.slow
def test_networks_cluster_and_train_in_two_processes(train):
    run = train(*TINY, "corpus.sentences=6", "training.epochs=2", "trainer.devices=2", "trainer.accelerator=cpu")
    assert [system["name"] for system in Run(run).about["systems"]] == ["lipnet-phonemes", "lipnet-bear"]
    curve = [float(row["log_likelihood"]) for row in table(run / "training.csv")]
    assert len(curve) == 4 and curve[1] > curve[0] and Run(run).about["clustering"]["N"] in (12, 16, 20)
