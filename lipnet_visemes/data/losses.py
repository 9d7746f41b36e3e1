"""Stop a run that has lost much of its corpus, since its results would be those of something else."""

import re
from collections.abc import Mapping

from lipnet_visemes.errors import InputError

_FEW = 2  # so many may be lost from a set of any size
_CAUSES_SHOWN = 3
_ADVICE = {
    "unknown word": "Give the words' pronunciations as language.lexicon=FILE.",
    "no face": "If the videos show only a mouth, give corpus.pictures=mouths.",
}


def _kind(cause: str) -> str:
    """A cause without the path, the words and the numbers that are its utterance's own."""
    return re.sub(r"^.*[/\\][^/\\]*?: |['\"].*|\S*\d\S*", "", cause)[:30]


def check_losses(what: str, lost: Mapping[str, object], kept: int, most: float) -> None:
    """`lost` has each item's cause, and `most` is the share that may be lost."""
    total = len(lost) + kept
    if len(lost) <= most * total or (most and kept and len(lost) <= _FEW):
        return
    groups: dict[str, list[str]] = {}
    for name, cause in lost.items():
        groups.setdefault(_kind(str(cause)), []).append(f"{name}: {cause}")
    commonest = sorted(groups.values(), key=len, reverse=True)[:_CAUSES_SHOWN]
    lines = [f"{len(lost)} of {total} of {what} cannot be used ({len(lost) / total:.0%}):"]
    lines += [f"  {len(group)} like {group[0]}" for group in commonest]
    lines += [advice for cause, advice in _ADVICE.items() if any(cause in group[0] for group in commonest)]
    lines.append("`lipnet-visemes check` lists them all. To go on with the rest, give corpus.max_lost=1.")
    raise InputError("\n".join(lines))
