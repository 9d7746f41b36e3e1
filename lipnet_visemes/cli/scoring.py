"""`score` and `cluster`, which import nothing heavy."""

import json
import sys
from argparse import Namespace

from lipnet_visemes.errors import InputError, check_number, listing
from lipnet_visemes.formats.readers import COLUMNS
from lipnet_visemes.formats.tables import format_rows, has_header
from lipnet_visemes.formats.transcripts import matching_ids, read_transcripts
from lipnet_visemes.scoring.alignment import align


def score(arguments: Namespace) -> int:
    if not has_header(arguments.hypothesis, ["id", "text"]) and any(
        has_header(arguments.hypothesis, [own, "text"]) for own in COLUMNS[:2]
    ):
        from lipnet_visemes.cli.readers import score_sheet

        return score_sheet(arguments)
    if arguments.run or arguments.out or arguments.reference.is_dir():
        raise InputError(
            f"a run and --out are for lip-readers, and {arguments.hypothesis} lacks the columns reader, clip and text"
        )
    references, typed = (read_transcripts(p, arguments.exact) for p in (arguments.reference, arguments.hypothesis))
    if not any(references.values()):
        raise InputError(f"{arguments.reference}: has no words; a line is an id, a space and the words")
    ids = matching_ids(typed, references)
    if strangers := [name for name in typed if name not in ids]:
        raise InputError(f"{arguments.hypothesis}: has ids that {arguments.reference} lacks: {listing(strangers, 5)}")
    if len(hypotheses := {ids[name]: words for name, words in typed.items()}) < len(typed):
        raise InputError(f"{arguments.hypothesis}: has an id twice, in different letter case")
    if missing := [name for name in references if name not in hypotheses]:
        print(f"No hypothesis, so counted as deletions: {listing(missing, 5)}", file=sys.stderr)
    counts = align(list(references.values()), [hypotheses.get(name, ()) for name in references]).counts()
    text = "Correctness {correctness:.2f}%, accuracy {accuracy:.2f}% [N={N}, H={H}, D={D}, S={S}, I={I}]"
    print(json.dumps(counts.summary()) if arguments.json else text.format(**counts.summary()))
    return 0


def cluster(arguments: Namespace) -> None:
    from lipnet_visemes.language.phones import vowel_list
    from lipnet_visemes.scoring.confusion import read_confusion
    from lipnet_visemes.visemes import clustering

    check_number("--min-rate", arguments.min_rate, 0, 1)
    rule = arguments.mix, arguments.min_rate, arguments.relaxed, vowel_list(arguments.vowels)
    found, linked = clustering.cluster(read_confusion(arguments.confusions), *rule)
    if arguments.json:
        print(json.dumps(found.visemes, ensure_ascii=False))
    else:
        print(format_rows(found.rows()), end="")
        print(f"{linked:.0%} of the possible pairs were linked.", file=sys.stderr)
