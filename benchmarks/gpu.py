"""Time a pass, a decode and forward-backward on a GPU, beside peers and the floor. See docs/benchmarks.md."""

import tempfile
from pathlib import Path

import numpy as np
import study
import torch
from harness import command, median_seconds, save, shared_folder, train, word_error, workload
from pomegranate.distributions import Normal
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM

from lipnet_visemes import devices, threads
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import search
from lipnet_visemes.hmm.estimation import accumulate
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.paths import timed_words
from lipnet_visemes.store.cache import Cache

REPEATS = 30


def ceilings():
    """The float32 FLOP/s of a large product without TF32, and the bytes a second that a large copy reads and writes."""
    square, block = torch.randn(8192, 8192, device="cuda"), torch.randn(1 << 27, device="cuda")
    with devices.full_float32(square.device):
        flops = 2 * len(square) ** 3 / median_seconds(lambda: square @ square)
    return flops, 2 * block.nbytes / median_seconds(block.clone)


def beside_ctc(hmm, batch):
    """Values and gradients from the same scores. Each CTC target has as many states as the utterance's graph."""
    with torch.no_grad():
        scores, transitions = hmm.scores(batch).contiguous(), hmm.log_transitions()
    lengths = batch.lengths.tolist()
    log_probs = torch.nn.utils.rnn.pad_sequence(scores[0].log_softmax(1).split(lengths)).requires_grad_()
    sizes = (batch.graph.nodes // 2).tolist()
    targets = torch.randint(1, scores.shape[2], (sum(sizes),), generator=torch.Generator().manual_seed(0))
    scores.requires_grad_()

    def ours():
        torch.autograd.grad(
            forward_backward(scores, transitions, hmm.density, batch.graph, batch.offsets).sum(), scores
        )

    def ctc(labels, frames):
        torch.autograd.grad(torch.nn.functional.ctc_loss(log_probs, labels, frames, sizes, reduction="sum"), log_probs)

    on_gpu, for_cudnn = targets.cuda(), (targets.int(), [max(lengths)] * len(lengths))  # these two select cuDNN's
    return {
        "ours": median_seconds(ours, REPEATS, 3),
        "ctc_loss": median_seconds(lambda: ctc(on_gpu, lengths), REPEATS, 3),
        "ctc_loss with cuDNN": median_seconds(lambda: ctc(*for_cudnn), REPEATS, 3),
    }


@torch.no_grad()
def pomegranate(hmm, train_frames, test_frames):
    """The same Gaussians in one ergodic HMM, which has no transcripts or words to follow."""
    states, gaussians = [], torch.stack([hmm.means[0], hmm.log_variances[0].exp()], 2).cpu()
    for mixture, weights in zip(gaussians, hmm.weight_logits[0].softmax(1).cpu(), strict=True):
        normals = [Normal(mean, variance, "diag", check_data=False) for mean, variance in mixture]
        states.append(GeneralMixtureModel(normals, weights, check_data=False))
    uniform = torch.full((len(states),), 1 / len(states))
    model = DenseHMM(states, uniform.repeat(len(states), 1), uniform, uniform, check_data=False).cuda()
    train_x, test_x = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, frames)), True).cuda()
        for frames in (train_frames, test_frames)
    )
    return median_seconds(lambda: model.summarize(train_x), 3), median_seconds(lambda: model.viterbi(test_x), 3)


def engine(shared, scratch):
    data, test_frames = workload(shared, Cache(scratch))
    _, system, one_pass = train(data, "cuda")
    _, on_cpu, cpu_pass = train(data, "cpu")
    hmm, batch = system.model, data.batch(data.final).to("cuda")
    test = Batch.of(test_frames, system.graph).to("cuda")

    def decode():
        return timed_words(search(hmm, test, [system.weights])[0][0], system.compiler.words, hmm.topology)

    times = {
        "pass": {"ours": one_pass, "ours on the CPU": cpu_pass},
        "decode": {
            "ours": median_seconds(decode, REPEATS),
            "ours from the host's memory": median_seconds(lambda: system.recognise(test_frames, 100), REPEATS),
            "ours on the CPU": median_seconds(lambda: on_cpu.recognise(test_frames, 100)),
        },
        "forward_backward": beside_ctc(hmm, batch),
    }
    found, exact = (float(accumulate(model, batch).log_likelihood[0]) for model in (hmm, hmm.select([0]).cpu()))
    words = ([best.words for (best,) in recogniser.recognise(test_frames, 100)] for recogniser in (system, on_cpu))
    same = sum(a == b for a, b in zip(*words, strict=True))
    print(f"The pass's log-likelihood is within {abs(found / exact - 1):.1e} (relative) of the CPU's.")
    print(f"Trained and decoded on each, {same} of {len(test_frames)} utterances get the same words and times.")
    flops, bandwidth = ceilings()
    print(f"Ceilings: {flops / 1e12:.1f} TFLOP/s in float32, and {bandwidth / 1e12:.2f} TB/s.")
    a_frame = 4 * int(hmm.in_use.sum()) * hmm.means.shape[3]
    for job, job_batch in ("pass", batch), ("decode", test):
        times[job]["floor"] = max(len(job_batch.frames) * a_frame / flops, job_batch.frames.nbytes / bandwidth)
    times["forward_backward"]["floor"] = 2 * 4 * len(batch.frames) * hmm.means.shape[1] / bandwidth
    peer = pomegranate(hmm, data.features(data.final), test_frames)
    times["pass"]["pomegranate"], times["decode"]["pomegranate"] = peer
    return times


def whole_command(shared, scratch):
    stored, times = ["train", "corpus=kaldi", f"corpus.root={shared / 'data/grid-s1-aam'}", f"cache={scratch}"], {}
    for name, accelerator in ("ours", "cuda"), ("ours on the CPU", "cpu"):
        out = scratch / accelerator
        times[name] = np.min(
            [command(*stored, f"trainer.accelerator={accelerator}", f"out={out}", repeats=1) for _ in "12"]
        )
        print(f"The recipe's word error on {accelerator} is {word_error(out):.1f}%.")
    return times


def main():
    if not devices.usable_gpus():
        print("Skipped: there is no GPU. See `lipnet-visemes doctor`.")
        return
    shared = shared_folder()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {threads.count()} CPU threads.")
    with tempfile.TemporaryDirectory() as scratch:
        times = engine(shared, Path(scratch)) | {"recipe": whole_command(shared, Path(scratch))}
    for job, by_program in times.items():
        for program, seconds in by_program.items():
            print(f"{job:<18}{program:<30}{1000 * seconds:11.3f} ms{seconds / by_program['ours']:9.2f}x")
    save("gpu", times)
    if (shared / "data/grid-geometry").is_dir():
        study.main()


if __name__ == "__main__":
    main()
