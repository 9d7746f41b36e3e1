"""`experiment=visemes`: a phoneme recogniser, maps that are learned from it, and recognisers for those maps."""

from dataclasses import replace

from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.vocabulary import Vocabulary, without_silences
from lipnet_visemes.errors import InputError, check_choice, listing
from lipnet_visemes.evaluation.cross_validation import CrossValidation
from lipnet_visemes.evaluation.maps import measure
from lipnet_visemes.experiments import recognise
from lipnet_visemes.experiments.fixed_split import Prepared, prepare, test, train
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.language.phones import unclassed
from lipnet_visemes.recogniser.recogniser import Frames
from lipnet_visemes.report.page import write_page
from lipnet_visemes.store.maps import POSES
from lipnet_visemes.store.run import RunWriter
from lipnet_visemes.training.callbacks.clustering import Clustered, Learned
from lipnet_visemes.training.data import Example
from lipnet_visemes.training.tokens import phoneme_tokens
from lipnet_visemes.visemes.controls import RandomMap
from lipnet_visemes.visemes.maps import RANDOM, VisemeMap

_PUBLISHED = {"best": 1, "all": None, "none": 0}  # how many of each size are trained


def _unpronounced_share(setup: Setup) -> float:
    """Of the chosen utterances, those with a word that the lexicon lacks."""
    utterances = without_silences(setup.split.chosen(setup.corpus))
    lexicon = Vocabulary.look_up(setup.corpus, utterances, setup.language, 1, is_spelled=True).pronounced
    return sum(not set(u.words) <= lexicon.keys() for u in utterances) / len(utterances)


def _rivals(learned: Learned) -> dict[str, list[VisemeMap]]:
    """For each learned map, the published ones of its size. Those predicted to be the best come first."""
    return {units.name: learned.survey.rivals(len(units.visemes)) for units in learned.maps}


def _to_train(setup: Setup, clustered: Clustered, published: str) -> list[VisemeMap]:
    if not clustered.learned:
        return [clustered.map, *setup.maps]
    headline = clustered.learned.maps[0]
    given = [m.like(headline) if isinstance(m, RandomMap) and m.name == RANDOM else m for m in setup.maps]
    rivals = [m for maps in _rivals(clustered.learned).values() for m in maps[: _PUBLISHED[published]]]
    return list({units.name: units for units in [*clustered.learned.maps, clustered.map, *rivals, *given]}.values())


def _measure_maps(
    setup: Setup,
    prepared: Prepared,
    phonemes: CrossValidation,
    maps: list[VisemeMap],
    frames: list[Frames],
    writer: RunWriter,
    journal: Journal,
) -> None:
    """`frames` are the test set's."""
    data, front_end, (evaluated,), clustered = prepared.data, prepared.front_end, phonemes.evaluated, phonemes.clustered
    assert evaluated.system and clustered and clustered.learned
    usable = zip(prepared.sides.test, frames, strict=True)
    examples = [Example(u.id, u.speaker, u.words, x) for u, x in usable if not isinstance(x, InputError)]
    tokens = phoneme_tokens(evaluated.system.model, examples, data.language, data.statics)
    tables = measure(maps, clustered, setup.clustering, tokens, data.language, journal)
    poses = front_end.encoded(tables[POSES].to_numpy()) if front_end.encoder.aam else None  # to draw mouths from
    if poses is not None:
        tables[POSES][:] = poses
    writer.write_frames(tables | {POSES: tables[POSES].round(5).reset_index()})
    rivals = {name: [units.name for units in maps] for name, maps in _rivals(clustered.learned).items()}
    writer.about["learned"] = {
        "size": setup.clustering.size,
        "rivals": rivals,
        "poses": "normalised" if poses is None else "encoder",
    }


def run(setup: Setup, writer: RunWriter, journal: Journal, published: str = "none") -> Prepared:
    """`published` says which published maps are trained beside a learned one of their size: best, all or none."""
    check_choice("experiment.published", published, _PUBLISHED)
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
    for name, size in clustered.learned.sizes.items() if clustered.learned else ():
        if size > len(language.phones):
            journal.note(f"The map {name} cannot have {size} visemes, since there are {len(language.phones)} phonemes.")
    visemes = train(setup, prepared.data, _to_train(setup, clustered, published), writer, journal)
    frames = test(setup, prepared, [phonemes, visemes], writer, journal)
    if clustered.learned:
        with writer.stage("maps"):
            maps = [units for units in visemes.module.maps if units.groups_phonemes]
            _measure_maps(setup, prepared, phonemes, maps, frames, writer, journal)
    writer.write_table("confusions/held-out-phonemes.csv", clustered.confusion.rows())
    figures = clustered.tuned.weights._asdict() | clustered.confusion.counts().summary()
    writer.about["clustering"] = rule._asdict() | figures | {"linked": clustered.linked}
    writer.finish(journal.notes, journal.problems, write_page)
    return prepared
