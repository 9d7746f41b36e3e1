"""`experiment=visemes`: a phoneme recogniser, maps from its held-out confusions, and recognisers for those maps."""

from dataclasses import replace

from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.vocabulary import Vocabulary, without_silences
from lipnet_visemes.errors import listing
from lipnet_visemes.experiments import recognise
from lipnet_visemes.experiments.fixed_split import Prepared, prepare, test, train
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.language.phones import unclassed
from lipnet_visemes.report.page import write_page
from lipnet_visemes.store.run import RunWriter


def _unpronounced_share(setup: Setup) -> float:
    """Of the chosen utterances, those with a word that the lexicon lacks."""
    utterances = without_silences(setup.split.chosen(setup.corpus))
    lexicon = Vocabulary.look_up(setup.corpus, utterances, setup.language, 1, is_spelled=True).pronounced
    return sum(not set(u.words) <= lexicon.keys() for u in utterances) / len(utterances)


def run(setup: Setup, writer: RunWriter, journal: Journal) -> Prepared:
    if setup.is_spelled and (share := _unpronounced_share(setup)) > setup.split.max_lost:
        journal.note(
            f"No phoneme recogniser or map was made, since the lexicon lacks a word of {share:.0%} of the utterances; "
            "see language.lexicon."
        )
        return recognise.run(setup, writer, journal)
    setup = replace(setup, needs_phonemes=True)
    prepared = prepare(setup, writer, journal)
    phonemes = train(setup, prepared.data, [None], writer, journal, setup.clustering)
    clustered, language = phonemes.clustered, prepared.data.language
    assert clustered
    rule = setup.clustering.rule._replace(vowels=language.vowels)
    if not rule.mix and (unknown := unclassed(language.phones, rule.vowels)):
        journal.note(f"Clustered as one class, since language.vowels does not sort them: {listing(unknown)}.")
    visemes = train(setup, prepared.data, [clustered.map, *clustered.learned, *setup.maps], writer, journal)
    test(setup, prepared, [phonemes, visemes], writer, journal)
    writer.write_table("confusions/held-out-phonemes.csv", clustered.confusion.rows())
    figures = clustered.tuned.weights._asdict() | clustered.confusion.counts().summary()
    writer.about["clustering"] = rule._asdict() | figures | {"linked": clustered.linked}
    writer.finish(journal.notes, journal.problems, write_page)
    return prepared
