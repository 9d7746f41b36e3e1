"""HTK model sets as `HMM` modules, and back."""

from itertools import product
from pathlib import Path

import numpy as np
import torch

from lipnet_visemes.formats.mmf import Mixture, Model, ModelSet, read_mmf
from lipnet_visemes.hmm.model import HMM, UNUSED
from lipnet_visemes.hmm.tying import Tying
from lipnet_visemes.language.phones import SIL, SILENCES, SP
from lipnet_visemes.language.topology import Topology


def load_mmf(path: Path) -> HMM:
    """Read a model file. Tied states stay tied, and each model has transitions of its own."""
    return from_model_set(read_mmf(path))


@torch.no_grad()
def from_model_set(models: ModelSet) -> HMM:
    if SIL in models.models:  # graphs need an `sp`, so one that is missing is added, and always skipped
        middle = models.models[SIL].states[len(models.models[SIL].states) // 2]
        models.models.setdefault(SP, Model([middle], np.eye(3, k=2)))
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


@torch.no_grad()
def model_set(hmm: HMM) -> tuple[ModelSet, dict[str, str]]:
    """The first model as HTK's, and for triphones, the physical model that each other name stands for."""
    topology, density, logical = hmm.topology, hmm.density[0].cpu().numpy(), {}
    parts = hmm.weight_logits.softmax(2), hmm.means, hmm.log_variances.exp(), hmm.in_use
    mixtures = [
        Mixture(*(x[used] for x in arrays)) for *arrays, used in zip(*(x[0].cpu().numpy() for x in parts), strict=True)
    ]
    exported = ModelSet(mixtures, {}, hmm.variance_floor[0].cpu().numpy() if hmm.variance_floor.any() else None)
    matrices = {phone: np.zeros_like(matrix) for phone, matrix in topology.matrices.items()}
    for (phone, i, j), probability in zip(topology.transitions, hmm.log_transitions()[0].exp().tolist(), strict=True):
        matrices[phone][i, j] = probability
    neighbours = [(n, phone) for n, phone in enumerate(topology.phones) if phone != SP]
    for phone, matrix in matrices.items():
        states = [topology.state_id[phone, i] for i in range(1, len(matrix) - 1)]
        if topology.contexts is None or phone in SILENCES:
            exported.models[phone] = Model(density[states].tolist(), matrix)
            continue
        physical: dict[tuple[int, ...], str] = {}
        for (left, before), (right, after) in product(neighbours, repeat=2):
            name = f"{before}-{phone}+{after}"
            densities = density[topology.contexts[left, states, right]].tolist()
            if physical.setdefault(tuple(densities), name) == name:
                exported.models[name] = Model(densities, matrix)
            else:
                logical[name] = physical[tuple(densities)]
    return exported, logical
