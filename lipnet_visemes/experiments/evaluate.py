"""`evaluate`: a saved run's systems on other data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lipnet_visemes import devices
from lipnet_visemes.corpora.corpus import TEST, Corpus, Utterance
from lipnet_visemes.corpora.splits import Split
from lipnet_visemes.data.journal import Journal
from lipnet_visemes.data.losses import check_losses
from lipnet_visemes.data.vocabulary import note_unknown_words, without_silences
from lipnet_visemes.errors import InputError, as_path, listing
from lipnet_visemes.evaluation import testing
from lipnet_visemes.evaluation.tables import joined
from lipnet_visemes.language.lexicon import UNSPOKEN, load_lexicon
from lipnet_visemes.plugins import Trust
from lipnet_visemes.recogniser.recogniser import NEW_SPEAKER, Frames, Recogniser, frames_of
from lipnet_visemes.recogniser.recordings import Recording
from lipnet_visemes.report.page import write_evaluation
from lipnet_visemes.report.summary import print_results
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.facts import SystemFacts
from lipnet_visemes.store.files import read_json
from lipnet_visemes.store.run import AUDIO, SPLIT, TRAINED_ON, Run, RunWriter, file_name, front_end_of
from lipnet_visemes.visemes.maps import VisemeMap, load_map
from lipnet_visemes.visemes.scorer import Scorer


class Choices(NamedTuple):
    """The arguments of `Recogniser.load`."""

    system: str | None
    speaker: str | None
    cache: Path | None
    decoder: str
    device: str
    trust: Trust


class TestSet(NamedTuple):
    corpus: Corpus
    utterances: Sequence[Utterance]
    max_lost: float
    lexicon: Path | None  # for the phoneme scores of words that the run lacks


class Read(NamedTuple):
    """The utterances that a run was not trained on, through one of its front ends."""

    utterances: list[Utterance]
    speakers: list[str]  # as the run knows them
    frames: list[Frames]
    digest: str


def test_utterances(corpus: Corpus, split: Split) -> list[Utterance]:
    """The test set that the corpus or the split names, or else all the chosen speakers' utterances."""
    if split.is_drawn(corpus):
        utterances = [replace(u, side=TEST) for u in split.chosen(corpus)]
    else:
        utterances = split.assign(corpus, 0, needed=[TEST])[0]
    return [u for u in split.sample(utterances, lambda tried: [True] * len(tried), 0) if u.side == TEST]


def _trained_on(run: Run, corpus: Corpus, opened: dict[Utterance, Recording | InputError]) -> list[Utterance]:
    """By their data. Format 3 did not record that, so there it is by id and speaker."""
    if (run.folder / TRAINED_ON).is_file():
        digests = set(read_json(run.folder / TRAINED_ON))
        return [u for u, item in opened.items() if isinstance(item, Recording) and item.digest in digests]
    tables = [
        name for name in (SPLIT, "folds.csv") if (run.folder / name).is_file() and corpus.name == run.about["corpus"]
    ]
    trained = {(row["id"], row["speaker"]) for name in tables for row in run.table(name) if row.get("side") != TEST}
    return [u for u in opened if (u.id, u.speaker) in trained]


def _scorer(whole: Run, recogniser: Recogniser, test: TestSet, words: set[str]) -> Scorer:
    """Words are pronounced as the run had them. Others are looked up."""
    known = {word: variants for word, variants in recogniser.system.lexicon.items() if variants != [(UNSPOKEN,)]}
    about = whole.about
    score_map = VisemeMap(about["score_map"], about["score_visemes"]) if "score_map" in about else load_map("fisher")
    return Scorer(load_lexicon(words - known.keys(), test.lexicon, test.corpus.pronunciations) | known, score_map)


def _read(
    run: Run, entry: SystemFacts, recogniser: Recogniser, test: TestSet, choice: str | None, journal: Journal
) -> Read:
    front_end, opener = recogniser.front_end, recogniser.opener
    utterances = [u for u in without_silences(test.utterances) if u.words]
    known_as = {u.speaker: _known_as(u.speaker, choice, entry) for u in utterances}
    loads = [u.hear if front_end.settings.listens else u.load for u in utterances]
    opened = dict(zip(utterances, opener(loads, speakers=[known_as[u.speaker] for u in utterances]), strict=True))
    if trained_on := _trained_on(run, test.corpus, opened):
        journal.note(f"Left out, since the run was trained on them: {listing((u.id for u in trained_on), 5)}.")
        journal.report("skipped", [(u, "the run was trained on it") for u in trained_on])
    for u in trained_on:
        del opened[u]
    if not opened:
        raise InputError(f"there is nothing with words to score that {run.folder} was not trained on")
    utterances, speakers = list(opened), [known_as[u.speaker] for u in opened]
    frames = frames_of(front_end, list(opened.values()), speakers, opener.cache)
    lost = {u.id: x for u, x in zip(utterances, frames, strict=True) if isinstance(x, InputError)}
    check_losses("the test utterances", lost, len(utterances) - len(lost), test.max_lost)
    content = [(u.id, u.speaker, u.words, getattr(item, "digest", None)) for u, item in opened.items()]
    return Read(utterances, speakers, frames, digest(content))


def _test(
    whole: Run,
    entry: SystemFacts,
    recogniser: Recogniser,
    test: TestSet,
    read: Read,
    seed: int,
    writer: RunWriter,
    journal: Journal,
) -> tuple[dict[str, pd.DataFrame], SystemFacts]:
    """Score one system, and write its confusions."""
    front_end, system, (utterances, speakers, frames, _) = recogniser.front_end, recogniser.system, read
    note_unknown_words(system.lexicon, system.ngrams, utterances, journal)
    train_speakers = [entry["speaker"]] if "speaker" in entry else whole.holding(entry).about["train_speakers"]
    model = entry.get("part", entry["system"])
    labels = testing.labels_of(model, front_end, system, train_speakers, seed)
    with writer.stage("testing"):
        recognised = testing.recognise(system, frames, speakers, front_end.frame_rate, recogniser.decoder)
        scorer = _scorer(whole, recogniser, test, {word for u in utterances for word in u.words})
        seen = [u.speaker for u, taken_for in zip(utterances, speakers, strict=True) if taken_for in train_speakers]
        scores = testing.score(utterances, recognised, scorer, labels, set(seen), journal)
    scores.write_confusions(name := file_name(f"{model}-{entry['map']}"), writer)
    writer.about |= {"score_map": scorer.map.name, "decoder": recogniser.decoder}
    writer.about["device"] = devices.name(system.model.density.device)
    facts: SystemFacts = {"name": name, "system": model, "map": entry["map"], "units": len(system.map.visemes)}
    return scores.tables, facts | {"validation_accuracy": entry["validation_accuracy"]}


def evaluate(whole: Run, test: TestSet, choices: Choices, out: Path) -> None:
    """Score every system that the choices name. Those that listen are left out, unless there are no others."""
    with whole.checked():
        entries = whole.systems(choices.system, choices.speaker)
    entries = [entry for entry in entries if entry["system"] != AUDIO] or entries
    journal, corpus = Journal(), test.corpus
    check_losses("the corpus's files", corpus.left_out, len(corpus.utterances), test.max_lost)
    journal.note(*corpus.notes)
    journal.report("skipped", [(u, "its text has no words") for u in without_silences(test.utterances) if not u.words])
    with RunWriter(out, digest({**whole.about}, entries, choices.speaker, choices.decoder, test.lexicon)) as writer:
        settings = whole.settings() if (whole.folder / "config.yaml").is_file() else {}
        if test.lexicon is None and settings:  # the run's own file, if that is at hand
            named = settings["language"]["lexicon"]
            test = test._replace(lexicon=as_path(named) if named and as_path(named).is_file() else corpus.lexicon)
        tested, read = [], dict[Path, Read]()
        for entry in entries:
            recogniser = Recogniser.of(whole, entry, entry.get("speaker", choices.speaker or NEW_SPEAKER), *choices[2:])
            run = whole.holding(entry)
            if (front_end := run.folder / front_end_of(entry)) not in read:
                with writer.stage("front_end"):
                    read = {front_end: _read(run, entry, recogniser, test, choices.speaker, journal)}
            writer.about["data"] = digest(writer.about.get("data"), read[front_end].digest)
            seed = settings.get("seed", 0)
            tested.append(_test(whole, entry, recogniser, test, read[front_end], seed, writer, journal))
        writer.check_free()
        writer.write_frames(joined([tables for tables, _ in tested]))
        writer.about |= {"evaluated": whole.folder.resolve().name, "systems": [facts for _, facts in tested]}
        writer.about |= {"corpus": corpus.name, "synthetic": corpus.synthetic, "bridged_frames": 0}
        writer.finish(journal.notes, journal.problems, write_evaluation)
        writer.publish()
    print_results(Run(out))


def _known_as(name: str, choice: str | None, entry: SystemFacts) -> str:
    """A speaker is whoever the run knows by that name, unless the choice says who. In a study it picks the models."""
    if choice is None or "speaker" in entry:
        return name
    return f"{NEW_SPEAKER} {name}" if choice == NEW_SPEAKER else choice
