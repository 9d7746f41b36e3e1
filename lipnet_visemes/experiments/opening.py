"""How every experiment begins: it looks the words up, opens the recordings, and says what it was given."""

from collections.abc import Sequence
from typing import NamedTuple

from lipnet_visemes.corpora.corpus import TRAIN, Utterance
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.losses import check_losses
from lipnet_visemes.data.screening import Screen
from lipnet_visemes.data.vocabulary import Vocabulary, without_silences
from lipnet_visemes.evaluation.tracking import write_tracking
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.language.language import Language
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.facts import Facts
from lipnet_visemes.store.files import write_json
from lipnet_visemes.store.run import TRACKERS, TRAINED_ON, RunWriter
from lipnet_visemes.training.trainer import device_of
from lipnet_visemes.visemes.scorer import Scorer


class Opened(NamedTuple):
    utterances: list[Utterance]
    vocabulary: Vocabulary
    scorer: Scorer
    screen: Screen  # which opens an utterance when it is first wanted


def open_corpus(setup: Setup, utterances: Sequence[Utterance], journal: Journal) -> Opened:
    """The utterances have their sides. The trackers learn from those on the training side."""
    corpus, utterances = setup.corpus, without_silences(utterances)
    check_losses("the corpus's files", corpus.left_out, len(corpus.utterances), setup.split.max_lost)
    vocabulary = Vocabulary.look_up(corpus, utterances, setup.language, setup.estimator.model.states, setup.is_spelled)
    journal.note(*corpus.notes, *vocabulary.notes())
    language, scorer = vocabulary.language(utterances), vocabulary.scorer(setup.evaluation.score_map, journal)
    for units in setup.maps:
        units.check_fits(language.phones)
    trackers = Trackers(setup.tracker, setup.tracking, device_of(setup.estimator.trainer))
    screen = Screen.learning(utterances, Opener(setup.cache, setup.features, trackers), language.compiler)
    return Opened(utterances, vocabulary, scorer, screen)


def identify(setup: Setup, opened: Opened, used: Sequence[Utterance], writer: RunWriter, journal: Journal) -> None:
    """Tell the run folder which data this is, and how it was tracked. An `out` of other data is then refused."""
    items = zip(used, opened.screen.open(used), strict=True)
    recordings = [(u, item) for u, item in items if isinstance(item, Recording)]
    journal.report("bridged", [(u, recording.gaps) for u, recording in recordings if recording.faceless])
    content = [(u.id, u.speaker, u.words, u.side) for u in used], [recording.key for _, recording in recordings]
    maps = [units.visemes for units in [*setup.maps, setup.evaluation.score_map]]
    writer.about["data"] = digest(content, opened.vocabulary.lexicon, opened.vocabulary.arpa, maps)
    writer.check_free()
    write_json(writer.folder / TRAINED_ON, sorted(recording.digest for u, recording in recordings if u.side == TRAIN))
    writer.about |= write_tracking(writer.folder, recordings, setup.report.pictures or setup.corpus.synthetic)
    writer.about |= opened.screen.opener.trackers.save(writer.folder / TRACKERS)


def general_facts(setup: Setup, language: Language, scorer: Scorer) -> Facts:
    return {
        "corpus": setup.corpus.name,
        "synthetic": setup.corpus.synthetic,
        "grammar": "isolated" if language.isolated else "bigram",
        "vocabulary": len(language.lexicon),
        "beam": setup.beam,
        "score_map": scorer.map.name,
        "score_visemes": scorer.map.visemes,
    }
