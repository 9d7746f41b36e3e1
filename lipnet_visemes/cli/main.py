"""The `lipnet-visemes` command. Each subcommand imports what it needs, so that the light ones start at once."""

import argparse
import atexit
import gc
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from lipnet_visemes import __version__
from lipnet_visemes.errors import InputError, check_number, listing, plain_errors


def _transcribe(arguments: argparse.Namespace) -> int:
    from lipnet_visemes.recogniser.recogniser import Recogniser
    from lipnet_visemes.store.run import Run

    choices = arguments.system, arguments.speaker, arguments.cache, arguments.decoder, arguments.device
    recogniser = Recogniser.load(arguments.run, *choices)
    if Run(arguments.run).about["synthetic"]:
        print(f"{arguments.run} was trained on synthetic data.", file=sys.stderr)
    results = recogniser.n_best(arguments.files, arguments.n_best)
    for path, result in zip(arguments.files, results, strict=True):
        if isinstance(result, InputError):
            print(f"error: {path}: {str(result).removeprefix(f'{path}: ')}", file=sys.stderr)
            print(path.stem)
            continue
        if result[0].retries:
            print(f"{path}: searched again: no sentence ended within the beam", file=sys.stderr)
        for place, sentence in enumerate(result, 1):
            print(
                path.stem if arguments.n_best == 1 else f"{path.stem}-{place}", *(word.text for word in sentence.words)
            )
    return int(any(isinstance(result, InputError) for result in results))


def merge_reports(folders: Sequence[Path], out: Path) -> int:
    from lipnet_visemes.report.merged import merge
    from lipnet_visemes.report.summary import print_table

    summary, failures = merge(folders, out)
    settings = summary.header[1 : summary.header.index("System")]
    print_table("Word errors, in percent", summary.without("System", "Words", *settings[2:]), out)
    for job, cause in failures.items():
        print(f"failed: {job}: {cause}", file=sys.stderr)
    return len(failures)


def _report(arguments: argparse.Namespace) -> int:
    merge_reports(arguments.folders, arguments.out)
    return 0


def _doctor(_: argparse.Namespace) -> int:
    from lipnet_visemes.cli.doctor import report

    print(report())
    return 0


def _score(arguments: argparse.Namespace) -> int:
    from lipnet_visemes.formats.transcripts import read_transcripts
    from lipnet_visemes.scoring.alignment import align

    references, hypotheses = (read_transcripts(p, arguments.exact) for p in (arguments.reference, arguments.hypothesis))
    if not any(references.values()):
        raise InputError(f"{arguments.reference}: has no words; a line is an id, a space and the words")
    if strangers := [name for name in hypotheses if name not in references]:
        raise InputError(f"{arguments.hypothesis}: has ids that {arguments.reference} lacks: {listing(strangers, 5)}")
    if missing := [name for name in references if name not in hypotheses]:
        print(f"No hypothesis, so counted as deletions: {listing(missing, 5)}", file=sys.stderr)
    counts = align(list(references.values()), [hypotheses.get(name, ()) for name in references]).counts()
    text = "Correctness {correctness:.2f}%, accuracy {accuracy:.2f}% [N={N}, H={H}, D={D}, S={S}, I={I}]"
    print(json.dumps(counts.summary()) if arguments.json else text.format(**counts.summary()))
    return 0


def _cluster(arguments: argparse.Namespace) -> int:
    from lipnet_visemes.formats.tables import format_rows
    from lipnet_visemes.scoring.confusion import read_confusion
    from lipnet_visemes.visemes.clustering import cluster

    check_number("--min-rate", arguments.min_rate, 0, 1)
    found, linked = cluster(read_confusion(arguments.confusions), arguments.mix, arguments.min_rate, arguments.relaxed)
    if arguments.json:
        print(json.dumps(found.visemes, ensure_ascii=False))
    else:
        print(format_rows(found.rows()), end="")
        print(f"{linked:.0%} of the possible pairs were linked.", file=sys.stderr)
    return 0


def _parser() -> argparse.ArgumentParser:
    about = "Lip-reading video in; phoneme-to-viseme maps, recognisers and a report out."
    parser = argparse.ArgumentParser("lipnet-visemes", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("train", help="run an experiment; takes Hydra overrides, such as corpus=grid corpus.root=DIR")

    transcribe = commands.add_parser("transcribe", help="print each file's stem and its words")
    transcribe.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    transcribe.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="data of the kind that RUN learned from"
    )
    transcribe.add_argument("--system", help="a system's name, model or map (default: the best on validation data)")
    transcribe.add_argument("--speaker", help="whose models or z-scores to use, or `new` to take them from the files")
    transcribe.add_argument("--cache", type=Path, help="the cache folder (default: the user's)")
    transcribe.add_argument("--decoder", default="auto", help="k2 or viterbi (default: k2 where it is installed)")
    transcribe.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU where there is one)")
    transcribe.add_argument(
        "--n-best", type=int, default=1, metavar="N", help="print up to N sentences a file; needs k2"
    )
    transcribe.set_defaults(command=_transcribe)

    score = commands.add_parser("score", help="score hypotheses against references, as HResults does")
    score.add_argument(
        "reference", type=Path, metavar="REF", help="`id word ...` lines, an MLF, or a CSV of id and text"
    )
    score.add_argument("hypothesis", type=Path, metavar="HYP", help="in any of the same forms")
    score.add_argument("--exact", action="store_true", help="keep letter case and punctuation, as SAMPA labels need")
    score.add_argument("--json", action="store_true", help="print JSON")
    score.set_defaults(command=_score)

    cluster = commands.add_parser("cluster", help="cluster a phoneme confusion matrix into visemes")
    cluster.add_argument(
        "confusions", type=Path, metavar="CSV", help="labels in the first row and column; rows are true"
    )
    cluster.add_argument("--mix", action="store_true", help="let vowels join consonants")
    cluster.add_argument(
        "--min-rate", type=float, default=0.0, help="the least rate of confusion that links two phonemes"
    )
    cluster.add_argument("--relaxed", action="store_true", help="let a lone phoneme join a viseme by any one link")
    cluster.add_argument("--json", action="store_true", help="print JSON, and not a map CSV")
    cluster.set_defaults(command=_cluster)

    report = commands.add_parser("report", help="merge runs into one table and one page")
    report.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="a run, a sweep, or a folder of them")
    report.add_argument("--out", type=Path, default=Path("report"), help="where to write (default: report)")
    report.set_defaults(command=_report)

    doctor = commands.add_parser("doctor", help="report torch, CUDA, the GPUs and k2, and how to install k2")
    doctor.set_defaults(command=_doctor)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # collecting torch's objects at exit would take half a second
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # what is printed, `score` and `units=` read
    if argv and argv[0] == "train":
        from lipnet_visemes.cli import train

        train.main(argv[1:])
        return 0
    arguments = _parser().parse_args(argv)
    with plain_errors():
        return arguments.command(arguments)
