"""The equivalents of the paper's tables."""

from collections import Counter
from itertools import combinations

import numpy as np

from lipnet_visemes.report.study.findings import Findings, with_error
from lipnet_visemes.report.tables import Number, Table
from lipnet_visemes.scoring.significance import LEVEL, wilcoxon
from lipnet_visemes.store.study import DSD, SSD
from lipnet_visemes.visemes.maps import GARBAGE, VisemeMap


def _speakers(findings: Findings) -> Table:
    """Table 1, with what the phoneme recognisers did."""
    about = findings.about["speakers"]
    aam = ["shape", "appearance"] if any(speaker["shape"] for speaker in about.values()) else []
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
            speaker["utterances"],
            sum(speaker["words"].values()),
            *(speaker[key] for key in aam),
            speaker["dimensions"],
            Number(speaker["phoneme_accuracy"]),
            Number(speaker["starved"]),
        ]
        for name, speaker in about.items()
    ]
    return Table(header, rows)


def _phonemes(findings: Findings) -> Table:
    about = findings.about["speakers"]
    counts = {phone: [speaker["phonemes"].get(phone, 0) for speaker in about.values()] for phone in findings.phones}
    return Table(
        ["Phoneme", "Total", *about],
        [[phone, sum(by_speaker), *by_speaker] for phone, by_speaker in counts.items()],
        phonemes=[0],
    )


def _tokens(findings: Findings, viseme_map: VisemeMap | None, words: list[str]) -> int:
    if viseme_map is None:
        return len({findings.lexicon[word][0] for word in words})
    return len({viseme_map.translate([word], findings.lexicon) for word in words})


def _maps(findings: Findings) -> Table:
    """With Table 10's count of the words that each map tells apart."""
    rows = []
    for speaker, viseme_map in findings.typical.items():
        linked = Number(100 * np.mean(findings.about["linked"][speaker]), ".0f")
        tokens = _tokens(findings, viseme_map, list(findings.lexicon))
        rows.append([speaker, len(viseme_map.visemes), tokens, linked, viseme_map.text()])
    return Table(["Map", "Visemes", "Tokens T", "Linked, %", "Phonemes"], rows, phonemes=[4])


def _homophenes(findings: Findings) -> Table:
    """Table 11: H = 1 - T / W."""
    rows = []
    for speaker, about in findings.about["speakers"].items():
        words, running = list(about["words"]), sum(about["words"].values())
        tokens = len(words), _tokens(findings, None, words), _tokens(findings, findings.typical[speaker], words)
        rows.append([speaker, running, *tokens, *(Number(1 - count / running, ".4f") for count in tokens)])
    return Table(["Speaker", "W", *(f"{x}, {unit}" for x in "TH" for unit in ("words", "phonemes", "visemes"))], rows)


def _correctness(findings: Findings) -> Table:
    rows = [
        [speaker, *(with_error(findings.correctness(name, speaker)) for name in findings.conditions)]
        for speaker in findings.speakers
    ]
    return Table(["Speaker", *findings.conditions], rows)


def _crossed(findings: Findings, protocol: str) -> Table:
    rows = [
        [q, *(with_error(findings.correctness(protocol, q, n)) for n in findings.speakers)] for q in findings.speakers
    ]
    return Table(["Test speaker", *findings.speakers], rows)


def weighted_score(ssd: np.ndarray, other: np.ndarray) -> int:
    """Two if another's map beats a speaker's own by more than its standard error, one if by less, and so down."""
    baseline = with_error(ssd)
    gain = round(other.mean() - baseline.value, 9)
    return int(np.sign(gain)) * (2 if abs(gain) > (baseline.error or 0) else 1)


def _weighted_scores(findings: Findings) -> Table:
    """Tables 13 and 14."""
    speakers = findings.speakers
    scores = [
        [weighted_score(findings.correctness(SSD, q), findings.correctness(DSD, q, n)) for n in speakers]
        for q in speakers
    ]
    rows = [[q, *(Number(x, "+d", shade=x / 2) for x in row)] for q, row in zip(speakers, scores, strict=True)]
    sizes = (len(findings.typical[n].visemes) for n in speakers)
    totals = (Number(sum(column), "+d") for column in zip(*scores, strict=True))
    return Table(["Test speaker", *speakers], [["Visemes", *sizes], *rows, ["Total", *totals]])


def _wilcoxon(findings: Findings) -> Table:
    """Tables 15 and 16."""
    scores = {speaker: findings.correctness(SSD, speaker) for speaker in findings.speakers}
    values = {p: [wilcoxon(a, b) for b in scores.values()] for p, a in scores.items()}
    return Table(
        ["Speaker", *scores],
        [[p, *(Number(x, ".3f", shade=-0.6 * (x < LEVEL)) for x in row)] for p, row in values.items()],
    )


def _shared_pairs(findings: Findings) -> Table:
    """The pairs that share a viseme in several speakers' maps, and the phonemes that stand alone in several."""
    groups = [
        (p, members)
        for p in findings.speakers
        for name, members in findings.typical[p].visemes.items()
        if name != GARBAGE
    ]
    holders: dict[tuple[str, ...], list[str]] = {}
    for speaker, phones in groups:
        for pair in combinations(sorted(phones), min(len(phones), 2)):
            holders.setdefault(pair, []).append(speaker)
    ranked = Counter({pair: len(holders[pair]) for pair in sorted(holders)}).most_common()
    rows = [
        [f"{pair[0]} alone" if len(pair) == 1 else " ".join(pair), n, " ".join(holders[pair])]
        for pair, n in ranked
        if n > 1
    ]
    return Table(["Phonemes", "Speakers", "Which"], rows, phonemes=[0])


def tables(findings: Findings) -> dict[str, Table]:
    makers = [_speakers, _phonemes, _maps, _homophenes, _correctness, _wilcoxon, _shared_pairs]
    if DSD in findings.crossed:
        makers.append(_weighted_scores)
    made = {make.__name__[1:].replace("_", "-"): make(findings) for make in makers}
    return made | {name.lower().replace("&", "-"): _crossed(findings, name) for name in findings.crossed}
