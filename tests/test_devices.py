"""Catch a tensor on the wrong device without a GPU."""

import pytest
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from plugins_of_a_user import Blocks
from pretended_card import CARD, PretendedCard

import lipnet_visemes as lv
from lipnet_visemes import devices, threads
from lipnet_visemes.hmm import kernels

pytestmark = pytest.mark.slow

TRIPHONES = lv.Triphone(rounds=1, mixtures=[1, 2], passes=2, mmi=1, monophone_mixtures=2, monophone_passes=2)
MODELS = {
    "monophone": {"model": lv.Monophone(mixtures=2, passes=2)},
    "gradient": {"model": lv.Monophone(mixtures=2, passes=1), "training": "gradient", "encoder": Blocks},
    "triphone": {"model": TRIPHONES},
    "hybrid": {"model": lv.Hybrid(width=0.1, triphones=TRIPHONES), "training": {"epochs": 2}},
    "tcn": {"model": lv.Tcn(width=0.1), "training": {"epochs": 2}, "features": "crop"},
    "lipnet": {"model": lv.LipNet(width=0.05), "training": {"epochs": 2}, "features": {"rows": 16, "columns": 32}},
}


@pytest.fixture
def card(monkeypatch):
    with PretendedCard() as card:
        monkeypatch.setattr(kernels, "backend", card.kernels(kernels.backend))
        monkeypatch.setattr(threads, "spread_torch", map)  # the pretence does not reach other threads
        yield card


def test_the_pretence_refuses_what_a_card_would(card):
    here, there = torch.ones(3), torch.ones(3, device=CARD)
    for mistake in (
        lambda: here + there,
        lambda: (there * 2).numpy(),
        lambda: here[there.long()],
        lambda: torch.cat([there, here]),
    ):
        with pytest.raises((RuntimeError, TypeError), match="card"):
            mistake()
    assert (here.to(there) + there.new_ones(3)).cpu().numpy().sum() == 6 and here.device != there[here.long()].device


@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_validates_and_resumes_on_a_card(card, tmp_path, name):
    from plugins_of_a_user import Interrupts

    corpus = lv.read_corpus("demo", talkers=2, sentences=8, vocabulary=3)
    trainer = {"accelerator": "cpu", "strategy": SingleDeviceStrategy(CARD), "precision": 32}
    settings = {
        "callbacks": [Interrupts(tmp_path)],
        "validation": {"folds": 2},
        "out": tmp_path / "run",
        "cache": tmp_path / "cache",
    }
    (tmp_path / "at").write_text("1")
    with pytest.raises(KeyboardInterrupt):
        lv.train(corpus, "experiment.published=none", trainer=trainer, **settings, **MODELS[name])
    run = lv.train(corpus, "experiment.published=none", trainer=trainer, **settings, **MODELS[name])
    assert card.used > 1000 and set(run.results["map"]) == {"phonemes", "learned", "bear"}


def test_full_float32_covers_every_kind_of_layer_and_is_undone():
    backends = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    before = [backend.fp32_precision for backend in backends]
    with devices.full_float32(torch.device("cuda")):
        assert [backend.fp32_precision for backend in backends] == ["ieee"] * 3
    assert [backend.fp32_precision for backend in backends] == before
