"""The `lipnet-visemes` command. Each subcommand imports what it needs, so that the light ones start at once."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from lipnet_visemes import __version__
from lipnet_visemes.errors import plain_errors
from lipnet_visemes.libraries import importing, skip_final_collection

_UNDER_HYDRA = {
    "train": "run an experiment; takes Hydra overrides, such as corpus=grid corpus.root=DIR",
    "check": "list every problem in a corpus; takes the overrides of train",
}


def _command(commands: Any, name: str, about: str, function: str) -> Any:
    """Returns the function that adds an argument."""
    parser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(command=function)
    return parser.add_argument


def _with_a_run(commands: Any, name: str, about: str, function: str) -> Any:
    add = _command(commands, name, about, function)
    add("run", type=Path, metavar="RUN", help="a run folder")
    add("--system", help="a system's name, model, map or part (default: the best on validation data)")
    add("--speaker", help="whose models and normalisation to use, or `new` to adapt to the files")
    add("--cache", type=Path, help="the cache folder (default: the user's)")
    add("--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU where there is one)")
    add("--trust", action="append", default=[], metavar="MODULE", help="a module of yours that the run may import")
    return add


def _recognising(commands: Any) -> None:
    transcribe = _with_a_run(commands, "transcribe", "print each file's stem and its words", "recognition.transcribe")
    transcribe("--decoder", default="auto", help="k2 or viterbi (default: k2 where it is installed)")
    transcribe("--n-best", type=int, default=1, metavar="N", help="print up to N sentences a file; needs k2")
    transcribe("--json", action="store_true", help="print words, times, confidences and alternatives")
    align = _with_a_run(
        commands, "align", "write words, phonemes and visemes as TextGrid, JSON and Rhubarb's cues", "recognition.align"
    )
    align("--text", help="what is said in the one file (default: what is recognised)")
    align("--transcripts", type=Path, metavar="FILE", help="what is said in each, in a form that score reads")
    align("--map", help="one of the run's, a published map or a file (default: the system's own, or its score map)")
    align(
        "--cues", choices=("shapes", "visemes"), default="shapes", help="in Rhubarb's files: A to H, or the map's names"
    )
    align("--lexicon", type=Path, metavar="FILE", help="for words that the run never saw (default: CMUdict)")
    align("--out", type=Path, default=Path("alignments"), help="where to write (default: alignments)")
    align("--force", action="store_true", help="replace files that are there")
    for add in transcribe, align:
        add("files", type=Path, nargs="+", metavar="FILE", help="data of the kind that RUN learned from")
        add("--landmarks", type=Path, metavar="FOLDER", help="your own for each video, named by its stem")

    track = _command(commands, "track", "write videos' landmarks, and the videos with them drawn on", "track.track")
    track("files", type=Path, nargs="+", metavar="VIDEO", help="those of one folder are taken for one person's")
    track("--tracker", help="linear_predictors (default), aam or face_mesh")
    track("--refine", action="store_true", help="fit the AAM after the linear predictors")
    track("--labels", metavar="PATH", help="your own to learn from: a CSV, or a folder of pictures with .pts files")
    track("--lips", type=int, nargs=2, metavar="N", help="the first and the last lip point of those labels")
    track("--run", type=Path, help="use this run's trackers, and learn none")
    track("--no-video", action="store_true", help="write only the landmarks")
    track("--out", type=Path, default=Path("tracks"), help="where to write (default: tracks)")
    track("--force", action="store_true", help="replace files that are there")
    track("--cache", type=Path, help="the cache folder (default: the user's)")
    track("--device", default="auto", help="of the face mesh: cpu, cuda or cuda:N")


def _scoring(commands: Any) -> None:
    evaluate = _with_a_run(commands, "evaluate", "score a run on other data, with a report", "evaluate.evaluate")
    evaluate(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="out=DIR, and the corpus as train takes it (default: the run's)",
    )

    score = _command(commands, "score", "score hypotheses as HResults does, or human lip-readers", "scoring.score")
    score("reference", type=Path, metavar="REF", help="lines with or without ids, a .trn, an MLF, a table, or a run")
    score("hypothesis", type=Path, metavar="HYP", help="any of those but a run, or a table of reader, clip and text")
    score(
        "--format",
        metavar="FORM",
        help="keyed (`id words`), plain (no ids), trn (`words (id)`) or table (under a header); "
        "or two of these, as REF,HYP (default: found from the files)",
    )
    score("--exact", action="store_true", help="keep letter case and punctuation, as SAMPA labels need")
    score("--json", action="store_true", help="print JSON")
    score("--run", type=Path, help="for readers: the run whose recogniser joins them (default: REF, if it is one)")
    score("--system", help="for readers: which of that run's systems")
    score("--map", help="for readers: the map that visemes are scored through (default: fisher)")
    score("--lexicon", type=Path, metavar="FILE", help="for readers: pronunciations, before the run's and CMUdict's")
    score("--out", type=Path, help="for readers: a folder for the table and the figure")

    cluster = _command(commands, "cluster", "cluster a phoneme confusion matrix into visemes", "scoring.cluster")
    cluster("confusions", type=Path, metavar="CSV", help="a matrix whose rows are the true labels")
    cluster("--size", type=int, metavar="N", help="give a map of N visemes (default: as many as Bear's rule finds)")
    cluster("--mix", action="store_true", help="let vowels join consonants")
    cluster("--min-rate", type=float, default=0.0, help="the least rate of confusion that links two phonemes")
    cluster("--relaxed", action="store_true", help="let a lone phoneme join a viseme by any one link")
    cluster("--vowels", help="those of your own phone set, between commas, or a file of them")
    cluster("--json", action="store_true", help="print JSON, and not a map CSV")


def _keeping(commands: Any) -> None:
    report = _command(commands, "report", "merge runs into one table and one page", "runs.report")
    report("folders", type=Path, nargs="+", metavar="FOLDER", help="a run, a sweep, or a folder of them")
    report("--out", type=Path, default=Path("report"), help="where to write (default: report)")

    export = _with_a_run(commands, "export", "write a system and its data for HTK, Kaldi and k2", "runs.export")
    export("--out", type=Path, default=Path("export"), help="a new folder (default: export)")
    export("--root", type=Path, help="where the corpus is now, if it has moved")
    export("--no-features", action="store_true", help="write only the system, which needs no corpus")

    load = _command(commands, "import", "make a run of an HTK model set", "runs.import_models")
    load("mmf", type=Path, metavar="MMF", help="monophones in one file, text or binary")
    load("dictionary", type=Path, metavar="DICT")
    load("arpa", type=Path, nargs="?", metavar="ARPA", help="the language model (default: an utterance is one word)")
    load("--out", type=Path, required=True, help="the run folder")
    load("-s", "--scale", type=float, default=1.0, help="the grammar scale, as for HVite (default: 1)")
    load("-p", "--penalty", type=float, default=0.0, help="the insertion penalty, as for HVite (default: 0)")
    load("--frame-rate", type=float, help="of the features (default: 100, or an export's own)")
    load("--deltas", type=int, default=0, help="orders to add, if MMF's kind states none (default: 0)")
    load("--delta-window", type=int, default=2, metavar="N", help="HTK's DELTAWINDOW and ACCWINDOW (default: 2)")

    _command(commands, "doctor", "report torch, CUDA, the GPUs and k2, and how to install k2", "doctor.doctor")


def _parser() -> argparse.ArgumentParser:
    about = "Lip-reading video in; phoneme-to-viseme maps, recognisers and a report out."
    parser = argparse.ArgumentParser("lipnet-visemes", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, text in _UNDER_HYDRA.items():
        commands.add_parser(name, help=text)
    for add in _recognising, _scoring, _keeping:
        add(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(skip_final_collection)
    gc.set_threshold(100_000)  # the usual threshold would slow the imports that commands make as they go
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # what is printed, `score` and `units=` read
    if argv and argv[0] in _UNDER_HYDRA:
        return import_module(f"lipnet_visemes.cli.{argv[0]}").main(argv[1:]) or 0
    arguments, rest = (parser := _parser()).parse_known_args(argv)
    if hasattr(arguments, "overrides") and not any(word.startswith("-") for word in rest):
        arguments.overrides += rest  # those that follow a flag
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    module, function = arguments.command.split(".")
    with plain_errors():
        with importing():
            command = getattr(import_module(f"lipnet_visemes.cli.{module}"), function)
        return command(arguments) or 0
