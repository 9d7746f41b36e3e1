"""The equivalents of the paper's tables."""

from collections import Counter
from itertools import combinations

import numpy as np

from lipnet_visemes.report.study.findings import Findings, with_error
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import wilcoxon
from lipnet_visemes.store.study import DSD, SSD
from lipnet_visemes.visemes.maps import GARBAGE, VisemeMap

LEVEL = 0.05


def _speakers(found: Findings) -> Table:
    """Table 1, with what the phoneme recognisers did."""
    about = found.about["speakers"]
    aam = ["shape", "appearance"] * any(own["shape"] for own in about.values())
    header = [
        "Speaker",
        "Utterances",
        "Words",
        *map(str.capitalize, aam),
        "Features",
        "Phoneme accuracy",
        "Starved phonemes",
    ]
    rows = [
        [
            name,
            own["utterances"],
            sum(own["words"].values()),
            *(own[key] for key in aam),
            own["dimensions"],
            Number(own["phoneme_accuracy"]),
            Number(own["starved"]),
        ]
        for name, own in about.items()
    ]
    return Table(header, rows)


def _phonemes(found: Findings) -> Table:
    about = found.about["speakers"]
    counts = {phone: [own["phonemes"].get(phone, 0) for own in about.values()] for phone in found.phones}
    return Table(["Phoneme", "Total", *about], [[phone, sum(own), *own] for phone, own in counts.items()])


def _tokens(found: Findings, own: VisemeMap | None, words: list[str]) -> int:
    return len({found.lexicon[word][0] if own is None else own.translate([word], found.lexicon) for word in words})


def _maps(found: Findings) -> Table:
    """With Table 10's count of the words that each map tells apart."""
    rows = []
    for speaker, own in found.typical.items():
        text = " ".join(f"{GARBAGE * (name == GARBAGE)}{{{' '.join(phones)}}}" for name, phones in own.visemes.items())
        linked = Number(100 * np.mean(found.about["linked"][speaker]), ".0f")
        rows.append([speaker, len(own.visemes), _tokens(found, own, list(found.lexicon)), linked, text])
    return Table(["Map", "Visemes", "Tokens T", "Linked, %", "Phonemes"], rows)


def _homophenes(found: Findings) -> Table:
    """Table 11: H = 1 - T / W."""
    rows = []
    for speaker, about in found.about["speakers"].items():
        words, running = list(about["words"]), sum(about["words"].values())
        tokens = len(words), _tokens(found, None, words), _tokens(found, found.typical[speaker], words)
        rows.append([speaker, running, *tokens, *(Number(1 - count / running, ".4f") for count in tokens)])
    return Table(["Speaker", "W", *(f"{x}, {unit}" for x in "TH" for unit in ("words", "phonemes", "visemes"))], rows)


def _correctness(found: Findings) -> Table:
    rows = [
        [speaker, *(with_error(found.correctness(name, speaker)) for name in found.conditions)]
        for speaker in found.speakers
    ]
    return Table(["Speaker", *found.conditions], rows)


def _crossed(found: Findings, protocol: str) -> Table:
    rows = [[q, *(with_error(found.correctness(protocol, q, n)) for n in found.speakers)] for q in found.speakers]
    return Table(["Test speaker", *found.speakers], rows)


def weighted_score(own: np.ndarray, other: np.ndarray) -> int:
    """Two if another's map beats a speaker's own by more than its standard error, one if by less, and so down."""
    baseline = with_error(own)
    gain = round(other.mean() - baseline.value, 9)
    return int(np.sign(gain)) * (2 if abs(gain) > (baseline.error or 0) else 1)


def _weighted_scores(found: Findings) -> Table:
    """Tables 13 and 14."""
    speakers = found.speakers
    scores = [
        [weighted_score(found.correctness(SSD, q), found.correctness(DSD, q, n)) for n in speakers] for q in speakers
    ]
    rows = [[q, *(Number(x, "+d", shade=x / 2) for x in own)] for q, own in zip(speakers, scores, strict=True)]
    sizes, totals = (
        (len(found.typical[n].visemes) for n in speakers),
        (Number(sum(own), "+d") for own in zip(*scores, strict=True)),
    )
    return Table(["Test speaker", *speakers], [["Visemes", *sizes], *rows, ["Total", *totals]])


def _wilcoxon(found: Findings) -> Table:
    """Tables 15 and 16."""
    scores = {speaker: found.correctness(SSD, speaker) for speaker in found.speakers}
    values = {p: [wilcoxon(a, b) for b in scores.values()] for p, a in scores.items()}
    return Table(
        ["Speaker", *scores],
        [[p, *(Number(x, ".3f", shade=-0.6 * (x < LEVEL)) for x in own)] for p, own in values.items()],
    )


def _shared_pairs(found: Findings) -> Table:
    """The pairs that share a viseme in several speakers' maps, and the phonemes that stand alone in several."""
    groups = [(p, own) for p in found.speakers for name, own in found.typical[p].visemes.items() if name != GARBAGE]
    holders: dict[tuple[str, ...], list[str]] = {}
    for speaker, phones in groups:
        for pair in combinations(sorted(phones), min(len(phones), 2)):
            holders.setdefault(pair, []).append(speaker)
    ranked = Counter({pair: len(holders[pair]) for pair in sorted(holders)}).most_common()
    rows = [[" ".join(pair) + " alone" * (len(pair) == 1), n, " ".join(holders[pair])] for pair, n in ranked if n > 1]
    return Table(["Phonemes", "Speakers", "Which"], rows)


def tables(found: Findings) -> dict[str, Table]:
    makers = _speakers, _phonemes, _maps, _homophenes, _correctness, _wilcoxon, _shared_pairs
    made = {
        make.__name__[1:].replace("_", "-"): make(found)
        for make in (*makers, *[_weighted_scores] * (DSD in found.crossed))
    }
    return made | {name.lower().replace("&", "-"): _crossed(found, name) for name in found.crossed}
