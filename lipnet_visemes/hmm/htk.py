"""HTK model sets as `HMM` modules."""

from pathlib import Path

import numpy as np
import torch

from lipnet_visemes.formats.mmf import read_mmf
from lipnet_visemes.hmm.model import HMM, UNUSED
from lipnet_visemes.hmm.tying import Tying
from lipnet_visemes.language.topology import Topology


@torch.no_grad()
def load_mmf(path: Path) -> HMM:
    """Read a text model file. Tied states stay tied, and each model has transitions of its own."""
    models = read_mmf(path)
    topology = Topology({name: model.transitions for name, model in models.models.items()})
    used, density = np.unique([models.models[p].states[i - 1] for p, i in topology.states], return_inverse=True)
    mixtures = [models.mixtures[n] for n in used]
    tying = Tying(density, np.arange(len(topology.transitions)))
    hmm = HMM(topology, [tying], mixtures[0].means.shape[1], max(len(mixture.weights) for mixture in mixtures))
    for n, (weights, means, variances) in enumerate(mixtures):
        hmm.weight_logits[0, n, : len(weights)] = torch.from_numpy(weights).log().clamp(min=UNUSED)
        hmm.means[0, n, : len(weights)] = torch.from_numpy(means)
        hmm.log_variances[0, n, : len(weights)] = torch.from_numpy(variances).log()
    if models.variance_floor is not None:
        hmm.variance_floor[0] = torch.from_numpy(models.variance_floor)
    return hmm
