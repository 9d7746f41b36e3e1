"""`score` and `cluster`, which import nothing heavy."""

import json
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from lipnet_visemes.cli.flags import refuse
from lipnet_visemes.errors import InputError, check_choice, check_number, listing
from lipnet_visemes.formats.tables import format_rows, has_header
from lipnet_visemes.formats.transcript_forms import AUTO, FORMS
from lipnet_visemes.formats.transcripts import read_pairs
from lipnet_visemes.scoring.alignment import align

if TYPE_CHECKING:
    from lipnet_visemes.scoring.confusion import Confusion
    from lipnet_visemes.visemes.maps import VisemeMap


def score(arguments: Namespace) -> int:
    if has_header(arguments.hypothesis, ["reader", "text"]) and not has_header(arguments.hypothesis, ["id", "text"]):
        from lipnet_visemes.cli.readers import score_sheet

        return score_sheet(arguments)
    no_readers = f"it is for lip-readers, and {arguments.hypothesis} lacks the columns reader, clip and text"
    refuse(arguments, ["run", "system", "map", "lexicon", "out"], no_readers)
    if arguments.reference.is_dir():
        raise InputError(f"{arguments.reference}: a run does not apply: {no_readers}")
    forms = (arguments.format or AUTO).split(",", 1)
    for form in forms:
        check_choice("--format", form, FORMS)
    pairs = read_pairs(arguments.reference, arguments.hypothesis, arguments.exact, (forms[0], forms[-1]))
    for note in pairs.notes:
        print(note, file=sys.stderr)
    counts = align(pairs.references, pairs.hypotheses).counts()
    text = "Correctness {correctness:.2f}%, accuracy {accuracy:.2f}% [N={N}, H={H}, D={D}, S={S}, I={I}]"
    print(json.dumps(counts.summary()) if arguments.json else text.format(**counts.summary()))
    return 0


def _print_map(units: "VisemeMap", as_json: bool) -> None:
    print(json.dumps(units.visemes, ensure_ascii=False) + "\n" if as_json else format_rows(units.rows()), end="")


def _of_size(confusion: "Confusion", arguments: Namespace, vowels: tuple[str, ...] | None) -> "VisemeMap":
    """Silence is no viseme, so it is left out."""
    from lipnet_visemes.language.phones import SILENCES, canonical
    from lipnet_visemes.visemes.linkage import of_size

    refuse(arguments, ["min_rate", "relaxed"], "those belong to Bear's rule, which finds its own size")
    spoken = confusion.only([label for label in confusion.labels if canonical(label) not in SILENCES])
    if not 2 <= arguments.size <= len(spoken.labels):
        raise InputError(f"--size must be from 2 to the matrix's {len(spoken.labels)} phonemes, not {arguments.size}")
    return of_size(spoken, arguments.size, arguments.mix, vowels)


def cluster(arguments: Namespace) -> None:
    from lipnet_visemes.language.phones import unclassed, vowel_list
    from lipnet_visemes.scoring.confusion import read_confusion
    from lipnet_visemes.visemes import clustering

    check_number("--min-rate", arguments.min_rate, 0, 1)
    if arguments.mix:
        refuse(arguments, ["vowels"], "--mix lets vowels join consonants")
    confusion, vowels = read_confusion(arguments.confusions), vowel_list(arguments.vowels)
    if not arguments.mix and (unknown := unclassed(confusion.labels, vowels)):
        print(f"Clustered as one class, since --vowels does not sort them: {listing(unknown)}.", file=sys.stderr)
    if arguments.size is not None:
        _print_map(_of_size(confusion, arguments, vowels), arguments.json)
        return
    found, linked = clustering.cluster(confusion, arguments.mix, arguments.min_rate, arguments.relaxed, vowels)
    _print_map(found, arguments.json)
    if not arguments.json:
        print(f"{linked:.0%} of the possible pairs were linked.", file=sys.stderr)
