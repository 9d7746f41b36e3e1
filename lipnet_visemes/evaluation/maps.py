"""Measure maps: their words, their looks on the test set, and their stability."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lipnet_visemes.data.journal import Journal
from lipnet_visemes.language.language import Language
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.maps import MEASURES, MERGES, PLACES, POSES, PUBLISHED, SIZES
from lipnet_visemes.training.callbacks.clustering import Clustered, Learned, VisemeClustering
from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.controls import random_map, vowel_flags
from lipnet_visemes.visemes.costs import hidden_looks
from lipnet_visemes.visemes.looks import Looks, Tokens, looks_of, poses_of, reliability
from lipnet_visemes.visemes.maps import BEAR, LEARNED, RANDOM, VisemeMap
from lipnet_visemes.visemes.stability import agreement, places, resampled, seen_as

_RESAMPLES, _SEEDS, _MOST_SPEAKERS = 20, 3, 6
_RANDOM_MAPS = 40  # of each size

Relearned = Mapping[str, list[VisemeMap]]
"""Maps that were learned again, under what was changed: `resampled`, `seeds` or `speakers`."""


def _variations(evidence: Evidence, tokens: Tokens, rng: np.random.Generator) -> dict[str, list[Evidence]]:
    speakers = np.unique(tokens.speakers)[: _MOST_SPEAKERS if tokens.speakers.any() else 0]  # one has no others
    return {
        "resampled": [resampled(evidence, tokens, rng) for _ in range(_RESAMPLES)],
        "seeds": [replace(evidence, seed=int(seed)) for seed in rng.integers(2**32, size=_SEEDS)],
        "speakers": [seen_as(evidence, tokens.take(tokens.speakers == speaker)) for speaker in speakers],
    }


def _relearned(
    clustering: VisemeClustering, varied: Sequence[Evidence], size: int, journal: Journal
) -> list[VisemeMap]:
    """A user's clusterer may fail on such thin evidence, which is no reason to lose a finished run."""
    maps = []
    for evidence in varied:
        try:
            maps.append(clustering.learn(evidence, size))
        except Exception as error:
            if clustering.method is None:
                raise
            journal.note(
                f"Stability leaves out some resampled data, on which the clusterer raised {type(error).__name__}."
            )
    return maps


def _kept_looks(units: VisemeMap, looks: Looks, phonemes: Sequence[str]) -> float:
    """In percent."""
    if not looks.distances.any():
        return np.nan
    return 100 - 100 * hidden_looks(np.array(units.grouping(phonemes)), looks.distances**2, reliability(looks.counts))


def _sizes(learned: Learned, looks: Looks, language: Language, mix: bool, rng: np.random.Generator) -> pd.DataFrame:
    """A learned map of each size, the published maps, and random ones."""
    survey, phonemes = learned.survey, language.phones
    is_vowel = vowel_flags(phonemes, mix, language.vowels)
    by_kind = {
        LEARNED: list(survey.by_size.values()),
        PUBLISHED: survey.published(),
        RANDOM: [random_map(phonemes, size, rng, is_vowel) for size in survey.by_size for _ in range(_RANDOM_MAPS)],
    }
    rows = []
    for kind, units in ((kind, units) for kind, maps in by_kind.items() for units in maps):
        measures = survey.word_error(units), _kept_looks(units, looks, phonemes)
        rows.append((kind, units.name, len(units.visemes), *measures, "" if kind == RANDOM else units.text()))
    return pd.DataFrame(rows, columns=["kind", "map", "visemes", "predicted_word_error", "looks", "phonemes"])


def _poses(units: VisemeMap, learned: Learned) -> pd.DataFrame:
    """Each viseme's mean pose."""
    phonemes, counts = learned.survey.evidence.phonemes, learned.survey.evidence.counts
    weights = np.array([np.isin(phonemes, members) for members in units.visemes.values()]) * reliability(counts)
    poses = weights @ poses_of(learned.tokens, len(phonemes)) / weights.sum(1, keepdims=True)
    return pd.DataFrame(poses, pd.Index(list(units.visemes), name="viseme"))


def measure(
    maps: Sequence[VisemeMap],
    clustered: Clustered,
    clustering: VisemeClustering,
    tested: Tokens,
    language: Language,
    journal: Journal,
) -> dict[str, pd.DataFrame]:
    """Tables by the name of their file. The `tested` tokens are the test set's, and serve only to measure looks.

    A learned map is held against its like, learned again. Any other map is held against those nearest to its size.
    """
    learned = clustered.learned
    assert learned
    phonemes, survey, rng = language.phones, learned.survey, np.random.default_rng(learned.survey.evidence.seed)
    looks = looks_of(tested.narrowed(), len(phonemes))
    variations = _variations(survey.evidence, learned.tokens.narrowed(), rng)
    by_size: dict[int, Relearned] = {
        size: {kind: _relearned(clustering, varied, size, journal) for kind, varied in variations.items()}
        for size in learned.sizes.values()
    }
    tables = (rng.poisson(clustered.confusion.table) for _ in range(_RESAMPLES))
    by_rule = [clustering.by_rule(Confusion(clustered.confusion.labels, table), language).map for table in tables]

    measures, sureness = [], []
    for units in maps:
        size = learned.sizes.get(units.name) or min(by_size, key=lambda size: abs(size - len(units.visemes)))
        again = {"resampled": by_rule} if units.name == BEAR else by_size[size]
        homophenes = sum(map(len, units.homophenes(language.lexicon)))
        row = {"map": units.name, "visemes": len(units.visemes), "homophenes": homophenes}
        row |= {"predicted_word_error": survey.word_error(units), "looks": _kept_looks(units, looks, phonemes)}
        kinds = variations if units.name in learned.sizes else ["resampled"]
        measures.append(row | {kind: agreement(units, again[kind], phonemes) for kind in kinds})
        sureness += [{"map": units.name} | place._asdict() for place in places(units, again["resampled"], phonemes)]

    headline = learned.maps[0]
    merges = [(len(phonemes) - n, *map(" ".join, pair)) for n, pair in enumerate(survey.merges(headline), 1)]
    return {
        MEASURES: pd.DataFrame(measures).round(3),
        PLACES: pd.DataFrame(sureness),
        SIZES: _sizes(learned, looks, language, clustering.rule.mix, rng).round(3),
        MERGES: pd.DataFrame(merges, columns=["visemes", "first", "second"]),
        POSES: _poses(headline, learned),
    }
