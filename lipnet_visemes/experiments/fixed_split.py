"""The experiments on one fixed split, each trained on all the chosen speakers together."""

from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.steps import Steps
from lipnet_visemes.store.run import RunWriter


def recognise(setup: Setup, writer: RunWriter) -> Steps:
    """A recogniser for `units`."""
    steps = Steps(setup, writer)
    steps.train(steps.units)
    steps.test()
    return steps


def visemes(setup: Setup, writer: RunWriter) -> Steps:
    """A phoneme recogniser, the map of its held-out confusions, and recognisers for that map and for `units`."""
    steps = Steps(setup, writer)
    steps.train([steps.phonemes], setup.clustering)
    steps.train([steps.learned_map(), *(own for own in steps.units if own is not steps.phonemes)])
    steps.test()
    return steps
