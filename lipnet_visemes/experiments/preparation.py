"""From a corpus to training examples, and later to test frames."""

from dataclasses import replace

from lipnet_visemes.corpora.corpus import TEST, TRAIN, VALIDATION, Utterance
from lipnet_visemes.corpora.splits import by_speaker, cut_folds
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.screening import Screen
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.lexicon import load_lexicon
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.recogniser.front_end import FrontEnd
from lipnet_visemes.recogniser.recogniser import Frames, frames_of
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.store.cache import digest
from lipnet_visemes.training.data import Example, Fold, TrainingData
from lipnet_visemes.training.fit import device_of


class Preparation:
    """Fits the front end and the language on the training side. Nothing of the test side goes into either."""

    def __init__(self, setup: Setup, records: Records) -> None:
        self.setup, self.records, self.device = setup, records, device_of(setup.trainer)
        with records.writer.stage("corpus"):
            utterances = self._choose()
        with records.writer.stage("front_end"):
            self._screen(utterances)
            self._identify()
            recordings, speakers = self._inputs(self.train)
            self.front_end, frames = FrontEnd.fit(setup.features, recordings, speakers, setup.cache, self.device)
            frames += self.front_end(*self._inputs(self.validation), setup.cache)
        with records.writer.stage("graphs"):
            pairs = zip(self.train + self.validation, frames, strict=True)
            examples = [Example(u.id, u.speaker, u.words, x) for u, x in pairs]
            language = self._language(self.train + self.validation)
            self.data = TrainingData(examples, language, self._folds(), list(range(len(self.train))), setup.beam)
        vocabulary = set(self._given.words if self._given else language.lexicon)
        if beyond := [word for u in self.test for word in u.words if word not in vocabulary]:
            records.note(f"The grammar cannot output {len(beyond)} of the test words: {listing(sorted(set(beyond)))}.")

    def test_frames(self) -> list[Frames]:
        with self.records.writer.stage("front_end"):
            speakers = [u.speaker for u in self.test]
            return frames_of(self.front_end, self.screen.open(self.test), speakers, self.setup.cache)

    def _inputs(self, utterances: list[Utterance]) -> tuple[list[Recording], list[str]]:
        return self.screen.recordings(utterances), [u.speaker for u in utterances]

    def _language(self, utterances: list[Utterance]) -> Language:
        sentences, setup = [u.words for u in utterances], self.setup
        return Language(self.lexicon, sentences, setup.model.states, setup.language.grammar, self._given)

    def _choose(self) -> list[Utterance]:
        """Split the corpus, and look its words up."""
        setup = self.setup
        utterances, notes = setup.split.assign(setup.corpus, setup.seed)
        utterances = [replace(u, words=tuple(word for word in u.words if word not in SILENCES)) for u in utterances]
        self._given = setup.language.given_bigram()
        allowed = self._given.words if self._given else []
        words = {word for u in utterances for word in u.words}.union(allowed)
        self.lexicon = load_lexicon(words, setup.language.lexicon_path, setup.corpus.pronunciations)
        if unknown := [word for word in allowed if word not in self.lexicon and word != "<unk>"]:
            notes.append(
                f"The lexicon lacks these words of the ARPA file, so they are never output: {listing(unknown)}."
            )
        if self._given and not any(word in self.lexicon for word in allowed):
            raise InputError(f"{setup.language.arpa}: none of its words is in the lexicon")
        for note in setup.corpus.notes + notes:
            self.records.note(note)
        return utterances

    def _screen(self, utterances: list[Utterance]) -> None:
        setup = self.setup
        compiler = self._language(utterances).compiler
        self.screen = Screen(Opener(setup.cache, setup.tracker, self.device), compiler, setup.features)
        kept = setup.split.sample(utterances, self.screen.usable, setup.seed)
        usable = self.screen.trainable(kept)
        self.train, self.validation = ([u for u in usable if u.side == side] for side in (TRAIN, VALIDATION))
        self.test = [u for u in kept if u.side == TEST and u.words]
        self.screen.usable([u for u in kept if not u.words])  # records why they are left out
        skipped = [(u.id, u.side, self.screen.causes[u.id]) for u in utterances if u.id in self.screen.causes]
        if len(self.train) < 2:
            examples = "".join(f"\n  {name}: {cause}" for name, _, cause in skipped[:5])
            raise InputError(f"training needs two usable utterances, and there are {len(self.train)}{examples}")
        if not self.test:
            raise InputError("the test set has no utterance with words; check its texts, and corpus.max_per_speaker")
        self.records.problems("skipped", skipped)
        odd = [(u.id, u.side, error) for u in self.test if (error := compiler.unknown(u.words))]
        self.records.problems("scored as it is", odd)

    def _identify(self) -> None:
        """Count the bridged frames, and tell the run folder which data this is."""
        utterances, about = self.train + self.validation + self.test, self.records.writer.about
        opened = self.screen.open(utterances)
        recordings = [(u, item) for u, item in zip(utterances, opened, strict=True) if isinstance(item, Recording)]
        gaps = [(u.id, u.side, r.gaps) for u, r in recordings if r.faceless]
        self.records.problems("bridged", gaps)
        about["bridged_frames"] = sum(recording.faceless for _, recording in recordings)
        about["utterances"] = {TRAIN: len(self.train), VALIDATION: len(self.validation), TEST: len(self.test)}
        about["train_speakers"] = list(by_speaker(self.train))
        maps = [own.visemes for own in [*self.setup.units, self.setup.evaluation.score_map] if own]
        content = [(u.id, u.speaker, u.words, u.side) for u in utterances], [r.digest for _, r in recordings]
        about["data"] = digest(content, self.lexicon, self._given, maps)
        self.records.writer.check_free()

    def _folds(self) -> list[Fold]:
        """The corpus's own validation set if it has one. Otherwise folds that are to training what the test set is."""
        everything = list(range(len(self.train)))
        if self.validation:
            return [Fold(everything, list(range(len(self.train), len(self.train) + len(self.validation))))]
        unseen = not {u.speaker for u in self.test} & {u.speaker for u in self.train}
        folds, words = [], 0
        for ids in cut_folds(self.train, self.setup.validation.folds, unseen, self.setup.seed):
            if words < self.setup.validation.enough_words:
                held_out = [n for n in everything if self.train[n].id in ids]
                folds.append(Fold([n for n in everything if self.train[n].id not in ids], held_out))
                words += sum(len(self.train[n].words) for n in held_out)
        return folds
