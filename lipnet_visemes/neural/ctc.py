"""CTC as a topology, a lexicon and a tying table, so that the graph compiler needs to know nothing of it.

A sentence is the tokens `sil word sp word sp ... sil`, of which the first takes the first frame. Each token is a
phone of two states, the token and then the blank, which may be skipped unless the same token comes next. `sp` keeps
words apart, so only within a word can it come next.
"""

from itertools import zip_longest

import numpy as np

from lipnet_visemes.language.lexicon import Lexicon
from lipnet_visemes.language.phones import SIL, SILENCES, SP
from lipnet_visemes.language.topology import Topology

BLANK = 0
_DOUBLED = " again"  # no token holds a space
_SKIPPABLE = np.array([[0, 1, 0, 0], [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]])
_SEPARATE = np.array([[0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 0]])


class Ctc:
    """For the words of `spellings`, each written in tokens.

    Attributes:
        tokens: the network's outputs, after the blank.
        density: (states,), the output that each state reads.
    """

    def __init__(self, spellings: Lexicon) -> None:
        self.spellings = spellings
        used = {token for variants in spellings.values() for spelling in variants for token in spelling}
        self.tokens = [SIL, SP, *sorted(used - set(SILENCES))]
        self.lexicon: Lexicon = {
            word: [
                tuple(a + _DOUBLED if a == b else a for a, b in zip_longest(spelling, (*spelling[1:], SP)))
                for spelling in variants
            ]
            for word, variants in spellings.items()
        }
        phones = dict.fromkeys(
            [*self.tokens, *(p for variants in self.lexicon.values() for spelling in variants for p in spelling)]
        )
        self.topology = Topology({phone: _SEPARATE if phone.endswith(_DOUBLED) else _SKIPPABLE for phone in phones})
        output = {token: n for n, token in enumerate(self.tokens, 1)}
        states = self.topology.states
        self.density = np.array([output[phone.removesuffix(_DOUBLED)] if i == 1 else BLANK for phone, i in states])

    def collapse(self, outputs: np.ndarray) -> list[str]:
        """The tokens that one output for each frame stands for, less the silences."""
        changes = outputs[np.diff(outputs, prepend=BLANK) != 0].tolist()
        return [self.tokens[n - 1] for n in changes if n > len(SILENCES)]
