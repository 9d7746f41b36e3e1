"""What only a real GPU can show. `test_triton.py` compares the kernels themselves."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import labial, random_batch, random_hmm, table, word_error

from lipnet_visemes.corpora import demo
from lipnet_visemes.features.pca import fit_pca
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.estimation import accumulate, update
from lipnet_visemes.recogniser.encoders import AamEncoder
from lipnet_visemes.recogniser.recogniser import Recogniser
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.run import Run

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]

SMALL = "corpus.talkers=2", "corpus.sentences=50"


@pytest.fixture
def tf32():
    """As a user's script may ask for."""
    torch.backends.cuda.matmul.fp32_precision, before = "tf32", torch.backends.cuda.matmul.fp32_precision
    yield
    torch.backends.cuda.matmul.fp32_precision = before


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_pass_never_waits_for_the_gpu():
    hmm, compiler = random_hmm(0, units=[str, labial])
    hmm, batch = hmm.cuda(), random_batch(0, compiler).to("cuda")
    before = accumulate(hmm, batch).log_likelihood
    torch.cuda.set_sync_debug_mode("error")
    try:
        update(hmm, accumulate(hmm, batch))
        (after := hmm(batch).sum(1)).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (after > before).all()


def test_values_and_gradients_equal_float64_on_the_cpu_under_tf32(tf32):
    hmm, compiler = random_hmm(1, dimensions=177, components=5)
    batch, exact = random_batch(0, compiler, dimensions=177), copy.deepcopy(hmm).double()
    found, expected = hmm.cuda()(batch), exact(batch)
    torch.testing.assert_close(found.cpu(), expected.float(), rtol=1e-6, atol=0)
    (found.sum() + expected.sum().cuda()).backward()
    for ours, theirs in zip(hmm.parameters(), exact.parameters(), strict=True):
        assert (ours.grad.cpu() - theirs.grad).norm() < 1e-3 * theirs.grad.norm()


def test_a_ten_minute_utterance_agrees_with_the_cpu_and_with_itself():
    hmm, compiler = random_hmm(2)
    batch = Batch.of([np.random.default_rng(0).normal(size=(30_000, 3))], compiler.transcript(compiler.words * 60))
    expected, found, again = accumulate(hmm, batch), accumulate(hmm.cuda(), batch), accumulate(hmm, batch)
    torch.testing.assert_close(vars(found), vars(expected), rtol=2e-3, atol=0.05, check_device=False)
    torch.testing.assert_close(vars(found), vars(again), rtol=1e-12, atol=1e-9)


def test_the_pca_and_the_aam_agree_with_the_cpu_under_tf32(tf32):
    mouth = demo.read(1, 1).utterances[0].load()
    settings = FeatureSettings("aam", shape=4, appearance=6)
    found, expected = (AamEncoder.fit(settings, mouth, torch.device(device))(mouth) for device in ("cuda", "cpu"))
    assert np.abs(found - expected).max() < 0.02 * expected.std(0).min()
    x = torch.randn(500, 20, generator=torch.Generator().manual_seed(0)) * torch.arange(20)
    np.testing.assert_allclose(fit_pca(x.cuda(), 5).variances, np.linalg.eigvalsh(x.T.cov(correction=0))[:-6:-1], 5e-3)


def test_the_face_mesh_agrees_with_the_cpu(shared):
    pytest.importorskip("av")
    from lipnet_visemes.vision.tracking import Job, Tracker

    paths = sorted(Path(shared, "data/grid-originals").rglob("*.mpg"))
    tracks = (
        [track for track, _ in Tracker(torch.device(device))([Job(p, read_frames(p)) for p in paths])]
        for device in ("cuda", "cpu")
    )
    errors = [np.abs(found.lips - expected.lips).mean() for found, expected in zip(*tracks, strict=True)]
    assert len(errors) == 7 and max(errors) < 0.05


@pytest.mark.parametrize("training", ["em", "gradient"])
def test_a_run_uses_the_gpu_by_default_and_opens_anywhere(train, training):
    settings = *SMALL, f"training={training}", "features=dct"
    run, on_cpu = train(*settings), train(*settings, "trainer.accelerator=cpu")
    assert Run(run).about["device"] == torch.cuda.get_device_name()
    curves = ([float(row["log_likelihood"]) for row in table(folder / "training.csv")[:14]] for folder in (run, on_cpu))
    np.testing.assert_allclose(*curves, rtol=1e-3)
    assert word_error(run) == pytest.approx(word_error(on_cpu), abs=3)
    clips = sorted((run / "examples").iterdir())
    assert Recogniser.load(run).transcribe(clips) == Recogniser.load(run, device="cpu").transcribe(clips)


def test_ddp_over_nccl_gives_the_same_results(train):
    settings = *SMALL, "features=dct", "experiment=recognise"
    run = train(*settings, "+trainer.strategy=ddp", f"trainer.devices={torch.cuda.device_count()}")
    assert table(run / "results.csv") == table(train(*settings) / "results.csv")


@pytest.mark.parametrize("model", ["triphone", "hybrid", "tcn"])
def test_the_other_models_learn_on_the_gpu_and_open_on_the_cpu(toy, train, model):
    unseen = "corpus.test_speakers=[cy]", *["training.batch_size=4"] * (model != "triphone")
    run = train(*toy.overrides()[:2], "experiment=recognise", f"model={model}", *unseen)
    assert word_error(run) < 35  # bee and pea look alike
    files = [toy.folder / f"ann_{n}.npy" for n in range(5)]
    here, there = (Recogniser.load(run, speaker="ann", device=device).transcribe(files) for device in ("cuda", "cpu"))
    assert [[word.text for word in words] for words in here] == [[word.text for word in words] for words in there]
