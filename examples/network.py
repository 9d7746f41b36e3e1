"""Your own network, trained with CTC and compared with the HMMs on the same split.

python examples/network.py
cd examples && lipnet-visemes train model=ctc model.network._target_=network.Gru model.network.hidden=96
"""

from functools import partial

from torch import Tensor, nn

import lipnet_visemes as lv


class Gru(nn.Module):
    def __init__(self, shape: tuple[int, ...], outputs: int, hidden: int = 64) -> None:
        super().__init__()
        self.recurrent = nn.GRU(shape[0], hidden, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * hidden, outputs)

    def forward(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """Padded (batch, frames, features) to (batch, frames, outputs) logits."""
        packed = nn.utils.rnn.pack_padded_sequence(frames, lengths, batch_first=True, enforce_sorted=False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.recurrent(packed)[0], batch_first=True)
        return self.output(states)


if __name__ == "__main__":
    run = lv.train(
        lv.read_corpus("demo", talkers=1, sentences=60, vocabulary=12),
        experiment="compare",
        compare={
            "models": [lv.Monophone(), lv.Ctc(network=partial(Gru, hidden=32), name="gru")],
            "shares": [],
            "maps": False,
        },
        training={"epochs": 15, "batch_size": 8, "learning_rate": 0.02},
        out="runs/example-network",
    )
    print(run.word_errors)
