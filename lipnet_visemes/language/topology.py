"""The shape of each phone's HMM, and the numbering of its states and transitions."""

from collections.abc import Iterable, Mapping

import numpy as np

from lipnet_visemes.language.phones import SIL, SILENCES, SP


class Topology:
    """Transition matrices in HTK's layout: row 0 is the entry, the last column the exit, and neither emits.

    A matrix's non-zero cells are the transitions that exist, and its values are their starting probabilities.
    States and transitions are numbered through all the phones in order. Graphs refer to these numbers.

    For triphones, copies of states follow, and `contexts`, (left phones, states, right phones), says which to use.
    """

    def __init__(self, matrices: Mapping[str, np.ndarray], contexts: np.ndarray | None = None) -> None:
        self.contexts = contexts
        self.matrices = {phone: np.asarray(matrix, float) for phone, matrix in matrices.items()}
        self.phones = list(matrices)
        self.states = [(phone, i) for phone, matrix in self.matrices.items() for i in range(1, len(matrix) - 1)]
        self.transitions = [(p, i, j) for p, matrix in self.matrices.items() for i, j in np.argwhere(matrix).tolist()]
        self.state_id = {state: n for n, state in enumerate(self.states)}
        if contexts is not None:
            originals = np.zeros(contexts.max() + 1, int)
            originals[contexts] = np.arange(contexts.shape[1])[:, None]
            self.states = [self.states[n] for n in originals]
        self.transition_id = {transition: n for n, transition in enumerate(self.transitions)}
        number = {phone: n for n, phone in enumerate(self.phones)}
        self.state_phone = np.array([number[phone] for phone, _ in self.states])
        self.transition_phone = np.array([number[phone] for phone, _, _ in self.transitions])
        self.is_speech = np.array([phone not in SILENCES for phone, _ in self.states])
        self.probabilities = np.array([self.matrices[phone][i, j] for phone, i, j in self.transitions])
        self.is_entry = np.array([i == 0 for _, i, _ in self.transitions])
        self.starts_phone = self.is_entry & [(phone, j) in self.state_id for phone, _, j in self.transitions]
        """Entries that lead to a state, and not straight through a tee."""
        rows: dict[tuple[str, int], int] = {}
        self.rows = np.array([rows.setdefault((phone, i), len(rows)) for phone, i, _ in self.transitions])
        """For each transition, the number of the matrix row whose probabilities it sums to one with."""

    def about(self) -> dict[str, list[list[float]]]:
        return {phone: matrix.tolist() for phone, matrix in self.matrices.items()}


def _left_to_right(states: int, stay: float = 0.6) -> np.ndarray:
    return np.diag([0.0, *[stay] * states, 0.0]) + np.diag([1.0, *[1 - stay] * states], 1)


def standard_topology(phones: Iterable[str], states: int = 3) -> Topology:
    """Left-to-right phones; a three-state `sil` that can jump between its ends; and the one-state tee `sp`."""
    sil = _left_to_right(3)
    sil[[1, 3]] *= 0.8
    sil[1, 3] = sil[3, 1] = 0.2
    sp = _left_to_right(1)
    sp[0, 1:] = 0.7, 0.3
    return Topology({SIL: sil, SP: sp, **{phone: _left_to_right(states) for phone in phones}})
