"""The part of a run's page that is about its maps."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from lipnet_visemes.recogniser.encoders import AamEncoder
from lipnet_visemes.report import map_figures
from lipnet_visemes.report.paired import Errors, utterance_errors
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import LEVEL, bootstrap, holm, permutation_test
from lipnet_visemes.store.maps import MEASURES, MERGES, PLACES, POSES, SIZES
from lipnet_visemes.store.run import Run
from lipnet_visemes.visemes.maps import RANDOM, VisemeMap, published_sources

SURE = 0.8  # of the resampled maps

_MEASURES = {
    "map": "Map",
    "visemes": "Visemes",
    "word_error": "Word error",
    "predicted_word_error": "Predicted",
    "homophenes": "Homophenes",
    "looks": "Looks",
    "resampled": "Resampled",
    "seeds": "Other seeds",
    "speakers": "Single speakers",
}


class Section(NamedTuple):
    tables: dict[str, Table]
    drawings: dict[str, Callable[[], Figure]]
    verdicts: list[str]


def map_table(units: VisemeMap) -> Table:
    return Table(["Viseme", "Phonemes"], units.rows()[1:], phonemes=[1])


def _paired_tests(pairs: list[tuple[str, str]], errors: Mapping[str, Errors]) -> pd.DataFrame:
    """Each learned map's word error less another's."""
    rows = []
    for learned, other in pairs:
        differences, words = errors[learned].errors - errors[other].errors, errors[learned].words
        low, high = bootstrap(differences, words)
        gap = differences.sum() / max(words.sum(), 1)
        rows.append((learned, other, 100 * gap, 100 * low, 100 * high, permutation_test(differences)))
    tests = pd.DataFrame(rows, columns=["Map", "Against", "Word error, less the other's", "From", "To", "p"])
    return tests.assign(**{"p, Holm": holm(tests["p"].to_numpy(float))})


def _verdict(name: str, rivals: list[str], measures: pd.DataFrame, tests: pd.DataFrame) -> str:
    """Whether a learned map beats the published ones of its size, of which those in `measures` were trained."""
    size, error = measures.at[name, "visemes"], measures.at[name, "word_error"]
    if not rivals:
        return f"No published map covers these phonemes, so {name}, with {size} visemes, has none to beat."
    if not (trained := [rival for rival in rivals if rival in measures.index]):
        return f"No published map near the size of {name} was trained; add units={rivals[0]} to test it against one."
    best = min(trained, key=lambda rival: measures.at[rival, "word_error"])
    (p,) = tests.loc[(tests["Map"] == name) & (tests["Against"] == best), "p"]
    theirs, their_size = measures.at[best, "word_error"], measures.at[best, "visemes"]
    outcome = "does not differ significantly from" if p >= LEVEL else "beats" if error < theirs else "is beaten by"
    if len(rivals) == 1:
        which = "the only published map"
    elif len(trained) == len(rivals):
        which = f"the best of the {len(rivals)} published maps"
    elif best == rivals[0]:
        which = f"which was predicted to be the best of the {len(rivals)} published maps"
    else:
        which = f"one of the {len(rivals)} published maps"
    return (
        f"With {size} visemes, {name} {outcome} {best}, {which} with {their_size}: {error:.1f}% word error against "
        f"{theirs:.1f}% (p = {p:.2g}, by a paired permutation test of the test utterances)."
    )


def _unsure(places: pd.DataFrame, units: VisemeMap) -> Table:
    unsure = places[(places["map"] == units.name) & (places["sureness"] < SURE)].sort_values("sureness", kind="stable")
    rows = [
        [
            place.phoneme,
            " ".join(other for other in units.visemes[place.viseme] if other != place.phoneme),
            Number(100 * place.sureness, ".0f"),
            " ".join(units.visemes.get(place.otherwise, [])),
        ]
        for place in unsure.itertuples()
    ]
    return Table(["Phoneme", "Is with", "Sure, %", "Is otherwise with"], rows, phonemes=[0, 1, 3])


def _sizes(sizes: pd.DataFrame) -> Table:
    shown = sizes[sizes["kind"] != RANDOM].drop(columns="kind").sort_values("visemes", kind="stable")
    shown = shown.set_axis(["Map", "Visemes", "Predicted word error", "Looks", "Phonemes"], axis=1)
    return Table.of(shown.assign(Source=shown["Map"].map(published_sources()).fillna("")), phonemes=[4])


def learned_section(run: Run, maps: Mapping[str, VisemeMap], encoder: AamEncoder | None) -> Section:
    """`maps` are those that were trained. The figures show the first that was learned."""
    about, errors = run.about["learned"], utterance_errors(run)
    headline, sizes = maps[next(iter(about["rivals"]))], run.frame(SIZES)
    measures = run.frame(MEASURES).set_index("map")
    measures["word_error"] = [errors[name].percent for name in measures.index]
    others = [name for name in measures.index if name not in about["rivals"]]
    if len(about["rivals"]) == 1:
        pairs = [(headline.name, other) for other in others]
    else:
        pairs = [(name, rival) for name, rivals in about["rivals"].items() for rival in rivals if rival in others]
    tests = _paired_tests(pairs, errors)

    shown = measures.reset_index()[list(_MEASURES)].dropna(axis=1, how="all").rename(columns=_MEASURES)
    tables = {
        "measures": Table.of(shown, dict.fromkeys(list(_MEASURES.values())[-3:], ".2f")),
        "paired-tests": Table.of(tests, dict.fromkeys(tests.columns[2:5], "+.1f") | {"p": ".2g", "p, Holm": ".2g"}),
        "unsure": _unsure(run.frame(PLACES), headline),
        "sizes": _sizes(sizes),
    }
    tested = {system["map"]: (system["units"], errors[system["map"]].percent) for system in run.about["systems"]}
    drawings: dict[str, Callable[[], Figure]] = {"sizes": partial(map_figures.sizes, sizes, tested)}
    if merges := [(row["first"].split(), row["second"].split()) for row in run.table(MERGES)]:
        drawings["merges"] = partial(map_figures.merge_tree, merges, headline)
    poses = run.frame(POSES).drop(columns="viseme").to_numpy(float)
    if encoder and about["poses"] == "encoder":
        drawings["mouths"] = partial(map_figures.mouths, headline, poses, encoder, run.about["pictures"])
    else:
        drawings["profiles"] = partial(map_figures.profiles, headline, poses)
    verdicts = [_verdict(name, rivals, measures, tests) for name, rivals in about["rivals"].items()]
    return Section(tables, drawings, verdicts)
