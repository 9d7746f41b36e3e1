"""Every kernel on a small case, for a GPU's results to be held against the CPU's."""

import sys

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.gpu_check import PASSED
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import viterbi
from lipnet_visemes.hmm.estimation import accumulate, mix_up
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.hmm.tying import tie
from lipnet_visemes.language.graph import stack
from lipnet_visemes.language.language import Language

_LEXICON: dict[str, list[tuple[str, ...]]] = {f"w{n}": [(f"p{n}", f"p{3 * n % 20}")] for n in range(20)}
_DIMENSIONS, _COMPONENTS = 19, 3
_TOLERANCE = 2e-3  # of each result's largest value


@torch.no_grad()
def _random_hmm(language: Language, rng: np.random.Generator) -> HMM:
    tyings = [tie(language.topology), tie(language.topology, lambda phone: phone[-1])]
    hmm = HMM(language.topology, tyings, _DIMENSIONS, _COMPONENTS)
    mix_up(hmm, _COMPONENTS)
    for parameter in hmm.parameters():
        parameter.copy_(torch.from_numpy(rng.normal(0, 0.3, parameter.shape)))
    return hmm


def results(device: torch.device, utterances: int = 12, words: int = 6) -> dict[str, Tensor]:
    """By default the graphs are larger than a warp, so that a race between threads can show."""
    rng = np.random.default_rng(0)
    sentences = [rng.choice(list(_LEXICON), words).tolist() for _ in range(utterances)]
    language = Language(_LEXICON, sentences)
    features = [rng.normal(size=(8 * words + 8 + 3 * n, _DIMENSIONS)) for n in range(utterances)]
    batch = Batch.of(features, stack([language.compiler.transcript(sentence) for sentence in sentences]))
    hmm = _random_hmm(language, rng).to(device)
    with torch.no_grad():
        outputs = {"emissions": hmm.scores(batch)}
        log_transitions = hmm.log_transitions()
    outputs |= {f"statistics ({name})": value for name, value in vars(accumulate(hmm, batch)).items()}

    # The searches get the same scores on every device, so that rounding cannot change a path.
    scores = torch.tensor(rng.normal(size=outputs["emissions"].shape), dtype=torch.float32, device=device)
    totals = forward_backward(scores.requires_grad_(), log_transitions, hmm.density, batch.graph, batch.offsets)
    outputs |= {"likelihoods": totals, "occupancies": torch.autograd.grad(totals.sum(), scores)[0]}
    grammar = language.compiler.grammar(language.bigram(sentences))
    for name, beam in ("exact", None), ("pruned", 6.0):
        searched = viterbi(
            scores.detach(), log_transitions, hmm.density, grammar, batch.offsets, [Weights(2, -1)], beam
        )
        paths = [path for (by_utterance,) in searched for path in by_utterance]
        outputs[f"{name} search's scores"] = torch.tensor([path.score for path in paths])
        outputs[f"{name} search's paths"] = torch.from_numpy(
            np.concatenate([grammar.word[path.arcs] for path in paths])
        )
    return {name: value.detach().cpu().double() for name, value in outputs.items()}


def verdict(actual: dict[str, Tensor], expected: dict[str, Tensor]) -> str:
    wrong = [
        name
        for name, value in expected.items()
        if actual[name].shape != value.shape or not (actual[name] - value).abs().max() <= _TOLERANCE * value.abs().max()
    ]
    return f"they disagree with the CPU's in the {', '.join(wrong)}" if wrong else PASSED


def main() -> None:
    device = torch.device(sys.argv[1])
    torch.cuda.set_device(device)
    print(verdict(results(device), results(torch.device("cpu"))))
