"""`report`, `export` and `import`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from lipnet_visemes.cli.flags import refuse
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.text import read_text
from lipnet_visemes.store.files import replacing
from lipnet_visemes.store.run import Run


def merge_reports(folders: Sequence[Path], out: Path) -> int:
    from lipnet_visemes.report.merged import merge
    from lipnet_visemes.report.tables import Table, print_table

    ranking, failures = merge(folders, out)
    if len(ranking):
        settings = list(ranking)[1 : list(ranking).index("System")]
        shown = ["Rank", *settings[:2], "Map", "Seeds", "Validation error", "Test error", "Test s.d.", "Significant"]
        print_table("Word errors, in percent", Table.of(ranking[shown]), out)
    for job, cause in failures.items():
        print(f"failed: {job}: {cause}", file=sys.stderr)
    return len(failures)


def report(arguments: Namespace) -> None:
    merge_reports(arguments.folders, arguments.out)


def export(arguments: Namespace) -> None:
    out, run, left_out = arguments.out, Run(arguments.run), dict[str, InputError]()
    if arguments.no_features or not run.about.get("corpus"):
        refuse(arguments, ["root"], "no features are written")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is not empty; choose another --out")
    from lipnet_visemes.interop.export import data_files, system_files
    from lipnet_visemes.interop.source import corpus_of_run, utterances_of
    from lipnet_visemes.recogniser.recogniser import NEW_SPEAKER, Recogniser

    speaker = arguments.speaker or (None if "study" in run.about else NEW_SPEAKER)  # each utterance has its own
    recogniser = Recogniser.load(
        run.folder, arguments.system, speaker, arguments.cache, "viterbi", arguments.device, arguments.trust
    )
    files = system_files(recogniser.system, recogniser.front_end)
    if not arguments.no_features and run.about["corpus"]:
        if recogniser.front_end.settings.gives_pictures:
            raise InputError("this system reads pictures, which HTK and Kaldi do not; give --no-features")
        try:
            corpus, split = corpus_of_run(run, {"root": arguments.root} if arguments.root else {}, arguments.trust)
            utterances = utterances_of(run, run.holding(run.best_system(arguments.system, speaker)), corpus, split)
        except InputError as error:
            raise InputError(f"{error}. Give --root if the corpus has moved, or --no-features") from error
        files = chain(
            files,
            data_files(
                recogniser, [u for u in utterances if arguments.speaker in (None, NEW_SPEAKER, u.speaker)], left_out
            ),
        )
    with replacing(out) as folder:
        for name, content in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    for name, cause in left_out.items():
        print(f"{name}: left out: {cause}", file=sys.stderr)
    print(f"Exported to {out}")


def import_models(arguments: Namespace) -> None:
    from lipnet_visemes.hmm.paths import Weights
    from lipnet_visemes.interop.htk_import import import_htk

    files, weights = (arguments.mmf, arguments.dictionary, arguments.arpa), Weights(arguments.scale, arguments.penalty)
    stated = arguments.mmf.with_name("frame_rate")  # as `export` leaves it
    if (rate := arguments.frame_rate) is None:
        text = read_text(stated).strip() if stated.is_file() else "100"
        rate = float(text) if text.replace(".", "", 1).isdecimal() else text
    import_htk(arguments.out, *files, weights, rate, arguments.deltas, arguments.delta_window)
    print(f"Imported into {arguments.out}")
