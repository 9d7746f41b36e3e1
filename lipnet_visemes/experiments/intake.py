"""What every experiment does with its utterances before any training: look their words up, open and screen them."""

from collections.abc import Sequence
from dataclasses import replace

from lipnet_visemes.corpora.corpus import TEST, Utterance
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.experiments.losses import check_losses
from lipnet_visemes.experiments.records import Records
from lipnet_visemes.experiments.screening import Screen
from lipnet_visemes.experiments.setup import Setup
from lipnet_visemes.experiments.tracking import record_tracking
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.lexicon import load_lexicon, phones_of, with_unspoken
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.recogniser.recordings import Opener, Recording
from lipnet_visemes.recogniser.settings import SOUND
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import digest
from lipnet_visemes.store.run import TRACKERS
from lipnet_visemes.training.fit import device_of
from lipnet_visemes.visemes.maps import VisemeMap, published_maps


class Intake:
    def __init__(
        self, setup: Setup, records: Records, utterances: Sequence[Utterance], notes: Sequence[str] = ()
    ) -> None:
        check_losses("the corpus's files", setup.corpus.left_out, len(setup.corpus.utterances), setup.split.max_lost)
        self.setup, self.records, self.device = setup, records, device_of(setup.trainer)
        self.utterances = [replace(u, words=tuple(w for w in u.words if w not in SILENCES)) for u in utterances]
        self.given = setup.language.given_ngrams()
        allowed = self.given.words if self.given else []
        words = {word for u in self.utterances for word in u.words}.union(allowed)
        self.pronounced = load_lexicon(
            words, setup.language.lexicon_path or setup.corpus.lexicon, setup.corpus.pronunciations
        )
        self.lexicon = with_unspoken(self.pronounced, words - {"<unk>"}) if setup.is_spelled else self.pronounced
        if unspoken := sorted(self.lexicon.keys() - self.pronounced.keys()):
            records.note(
                f"The lexicon lacks {len(unspoken)} of the {len(self.lexicon)} words. They are learned by their "
                f"spelling, and each counts as one phoneme and one viseme in those scores: {listing(unspoken, 5)}."
            )
        if self.given and not any(word in self.lexicon for word in allowed):
            raise InputError(f"{setup.language.arpa}: none of its words is in the lexicon")
        for note in *setup.corpus.notes, *notes:
            records.note(note)
        if unknown := [word for word in allowed if word not in self.lexicon and word != "<unk>"]:
            records.note(
                f"The lexicon lacks these words of the ARPA file, so they are never output: {listing(unknown)}."
            )
        language = self.language(self.utterances)
        self.compiler, self.score_map = language.compiler, self._score_map()
        for units in filter(None, setup.units):
            units.check_fits(language.phones)
        self.trackers = Trackers(setup.tracker, setup.tracking, self.device)
        self.screen = Screen.learning(
            self.utterances, Opener(setup.cache, setup.features, self.trackers), self.compiler
        )
        self.ears = Screen(Opener(setup.cache, SOUND), self.compiler)

    def _score_map(self) -> VisemeMap:
        """A map for another phone set would put everything in `gar`, and so score every viseme as right."""
        given, phones = self.setup.evaluation.score_map, phones_of(self.pronounced)
        if given.name not in published_maps():
            given.check_fits(phones)
        elif 2 * len(missing := given.left_out(phones)) > len(phones):
            self.records.note(
                f"The map {given.name} lacks most of the phonemes, so in the viseme scores each of those is a viseme "
                "of its own. Give a map for this phone set as callbacks.evaluation.score_map."
            )
            return replace(given, visemes=given.visemes | {f"/{phone}/": [phone] for phone in missing})
        return given

    def language(self, utterances: Sequence[Utterance]) -> Language:
        sentences, setup = [u.words for u in utterances], self.setup
        return Language(self.lexicon, sentences, setup.model.states, setup.language, self.given)

    def inputs(self, utterances: Sequence[Utterance]) -> tuple[list[Recording], list[str]]:
        return self.screen.recordings(utterances), [u.speaker for u in utterances]

    def skipped(self) -> list[tuple[str, str | None, InputError]]:
        return [(u.id, u.side, self.screen.causes[u.id]) for u in self.utterances if u.id in self.screen.causes]

    def too_few(self, problem: str) -> InputError:
        return InputError(problem + "".join(f"\n  {name}: {cause}" for name, _, cause in self.skipped()[:5]))

    def check_training_losses(self, kept: Sequence[Utterance]) -> None:
        lost = {name: cause for name, side, cause in self.skipped() if side != TEST}
        check_losses("the training utterances", lost, len(kept), self.setup.split.max_lost)

    def check_test_losses(self, test: Sequence[Utterance], form: str) -> None:
        """A test utterance that cannot be read counts as deletions, so many of them would be the result."""
        lost = {name: cause for name, side, cause in self.skipped() if side == TEST}
        for utterance, item in zip(test, self.screen.open(test), strict=True):
            if cause := item if isinstance(item, InputError) else item.unlike(form):
                lost[utterance.id] = cause
        check_losses("the test utterances", lost, sum(u.id not in lost for u in test), self.setup.split.max_lost)

    def check_vocabulary(self, language: Language, tested: Sequence[Utterance]) -> None:
        vocabulary = set(self.given.words if self.given else language.lexicon)
        if beyond := [word for u in tested for word in u.words if word not in vocabulary]:
            self.records.note(
                f"The grammar cannot output {len(beyond)} of the test words: {listing(sorted(set(beyond)))}."
            )

    def identify(self, utterances: Sequence[Utterance]) -> None:
        """Count the bridged frames, and tell the run folder which data this is."""
        about, opened = self.records.writer.about, self.screen.open(utterances)
        recordings = [(u, item) for u, item in zip(utterances, opened, strict=True) if isinstance(item, Recording)]
        self.records.problems("bridged", [(u.id, u.side, r.gaps) for u, r in recordings if r.faceless])
        about["pictures"] = self.setup.report.pictures or self.setup.corpus.synthetic
        record_tracking(self.records, recordings, about["pictures"])
        about["bridged_frames"] = sum(recording.faceless for _, recording in recordings)
        maps = [own.visemes for own in [*self.setup.units, self.setup.evaluation.score_map] if own]
        content = (
            [(u.id, u.speaker, u.words, u.side) for u in utterances],
            [(r.digest, r.treatment) for _, r in recordings],
        )
        about["data"] = digest(content, self.lexicon, self.given, maps)
        self.records.writer.check_free()

    def describe(self, language: Language, decoder: str) -> None:
        """What every run says of itself."""
        setup = self.setup
        self.records.writer.about |= {
            "corpus": setup.corpus.name,
            "synthetic": setup.corpus.synthetic,
            "grammar": "isolated" if language.isolated else "bigram",
            "vocabulary": len(language.lexicon),
            "decoder": decoder,
            "beam": setup.beam,
            "score_map": setup.evaluation.score_map.name,
            "score_visemes": self.score_map.visemes,
            **self.trackers.save(self.records.writer.folder / TRACKERS),
        }
