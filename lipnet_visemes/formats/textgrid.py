"""Praat's TextGrid, in its long text form."""

from collections.abc import Iterator, Mapping, Sequence

Interval = tuple[str, float, float]  # a text, its start and its end, in seconds


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _filled(intervals: Sequence[Interval], duration: float) -> Iterator[Interval]:
    reached = 0.0
    for text, start, end in [*intervals, ("", duration, duration)]:
        yield from (interval for interval in (("", reached, start), (text, start, end)) if interval[2] > interval[1])
        reached = end


def format_textgrid(tiers: Mapping[str, Sequence[Interval]], duration: float) -> str:
    """Gaps become empty intervals, since a tier must cover the whole time."""
    span = ["xmin = 0", f"xmax = {duration}"]
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        *span,
        "tiers? <exists>",
        f"size = {len(tiers)}",
        "item []:",
    ]
    for number, (name, tier) in enumerate(tiers.items(), 1):
        intervals = list(_filled(tier, duration))
        body = ['class = "IntervalTier"', f"name = {_quoted(name)}", *span, f"intervals: size = {len(intervals)}"]
        for n, (text, start, end) in enumerate(intervals, 1):
            body += [f"intervals [{n}]:", f"    xmin = {start}", f"    xmax = {end}", f"    text = {_quoted(text)}"]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"
