"""The experiments on one fixed split, each trained on all the chosen speakers together."""

from dataclasses import replace

from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.steps import Steps
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.store.run import RunWriter


def recognise(setup: Setup, writer: RunWriter) -> Steps:
    """A recogniser for `units`."""
    steps = Steps(setup, writer)
    steps.train(steps.units)
    steps.test()
    return steps


def _unpronounced_share(setup: Setup) -> float:
    """Of the chosen utterances, those with a word that the lexicon lacks."""
    corpus, sentences = setup.corpus, [set(u.words) - set(SILENCES) for u in setup.split.chosen(setup.corpus)]
    lexicon = load_lexicon(
        set().union(*sentences), setup.language.lexicon_path or corpus.lexicon, corpus.pronunciations
    )
    return sum(not words <= lexicon.keys() for words in sentences) / len(sentences)


def visemes(setup: Setup, writer: RunWriter) -> Steps:
    """A phoneme recogniser, the map of its held-out confusions, and recognisers for that map and for `units`."""
    if setup.is_spelled and (share := _unpronounced_share(setup)) > setup.split.max_lost:
        steps = recognise(setup, writer)
        steps.records.note(
            f"No phoneme recogniser or map was made, since the lexicon lacks a word of {share:.0%} of the utterances; "
            "see language.lexicon."
        )
        return steps
    steps = Steps(replace(setup, needs_phonemes=True), writer)
    steps.train([steps.phonemes], setup.clustering)
    steps.train([steps.learned_map(), *(own for own in steps.units if own is not steps.phonemes)])
    steps.test()
    return steps
