"""`transcribe` and `align`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from lipnet_visemes.cli.flags import refuse
from lipnet_visemes.cli.outputs import failed, names_of, stems
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats import rhubarb
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.paths import locate
from lipnet_visemes.formats.textgrid import format_textgrid
from lipnet_visemes.formats.transcript_forms import format_line
from lipnet_visemes.formats.transcripts import matching_ids, read_transcripts, to_words
from lipnet_visemes.language.lexicon import load_lexicon, phones_of
from lipnet_visemes.recogniser.aligner import Aligner
from lipnet_visemes.recogniser.recogniser import Recogniser, sentences_of
from lipnet_visemes.recogniser.system import Sentence, Word
from lipnet_visemes.store.files import write_atomically, write_json
from lipnet_visemes.store.run import AUDIO, Run, name_of
from lipnet_visemes.visemes.maps import VisemeMap, load_map
from lipnet_visemes.visemes.mouth_shapes import mouth_shapes, shape_of
from lipnet_visemes.visemes.run_maps import map_of_run


def _landmarks(arguments: Namespace) -> list[Path]:
    def of(name: str) -> Path:
        tried = [locate(arguments.landmarks, name + suffix) for suffix in (".csv", ".npy", ".xlsx", "")]
        return next((path for path in tried if path.exists()), tried[0])

    return list(map(of, names_of(arguments.files))) if arguments.landmarks else []


def _described(best: Sentence, *others: Sentence) -> dict[str, Any]:
    words = [
        {
            "word": word.text,
            "start": round(word.start, 3),
            "end": round(word.end, 3),
            "confidence": round(confidence.probability, 4),
            "alternatives": [{"word": text, "confidence": round(p, 4)} for text, p in confidence.alternatives],
        }
        for word, confidence in zip(best.words, best.confidences, strict=True)
    ]
    text, *rest = (" ".join(word.text for word in sentence.words) for sentence in (best, *others))
    return {"text": text, "words": words} | ({"n_best": [text, *rest]} if rest else {})


def transcribe(arguments: Namespace) -> int:
    choices = arguments.system, arguments.speaker, arguments.cache, arguments.decoder, arguments.device
    recogniser, described = Recogniser.load(arguments.run, *choices, arguments.trust), []
    if Run(arguments.run).about.get("synthetic"):
        print(f"{arguments.run} was trained on synthetic data.", file=sys.stderr)
    results = recogniser.n_best(arguments.files, arguments.n_best, arguments.json, _landmarks(arguments))
    for path, result in zip(arguments.files, results, strict=True):
        about = {"id": path.stem, "file": str(path), "calibrated": bool(recogniser.system.calibration)}
        if isinstance(result, InputError):
            described.append(about | {"text": "", "words": [], "error": failed(path, result)})
            lines = [[path.stem]]
        else:
            if result[0].retries:
                print(f"{path}: searched again: no sentence ended within the beam", file=sys.stderr)
            described.append(about | (_described(*result) if arguments.json else {}))
            names = [f"{path.stem}-{n + 1}" for n in range(len(result))] if arguments.n_best > 1 else [path.stem]
            lines = [
                [name, *(word.text for word in sentence.words)] for name, sentence in zip(names, result, strict=True)
            ]
        for name, *words in [] if arguments.json else lines:
            print(format_line(name, words))
    if arguments.json:
        print(json.dumps(described, indent=1, ensure_ascii=False))
    return int(any(isinstance(result, InputError) for result in results))


def _texts(arguments: Namespace) -> list[tuple[str, ...] | InputError | None]:
    """Each file's words. None stands for what is recognised."""
    if arguments.text is not None and (arguments.transcripts or len(arguments.files) > 1):
        raise InputError("--text is for one file; for several, give --transcripts")
    if not arguments.transcripts:
        return [None if arguments.text is None else to_words(arguments.text)] * len(arguments.files)
    names = [(f"{path.absolute().parent.name}_{path.stem}", path.stem) for path in arguments.files]
    expected = [name for pair in names for name in pair]
    texts = read_transcripts(arguments.transcripts, ids=expected)
    ids = matching_ids(expected, texts)
    missing = InputError(f"{arguments.transcripts} has no words for it")
    return [next((texts[ids[name]] for name in pair if name in ids), missing) for pair in names]


def _has_sound(path: Path) -> bool:
    """Whether a file starts with a sound, or holds what may be stored MFCCs."""
    from lipnet_visemes.formats.sound import read_sound

    try:
        return path.suffix.lower() in (".mfc", ".mfcc") or bool(len(read_sound(Video(path, 0, 0.2))))
    except InputError:
        return False


def _write_cues(
    tiers: dict[str, list[Word]], duration: float, units: VisemeMap, kind: str, clip: Path, stem: Path
) -> None:
    """A phoneme that the map leaves out keeps its own shape."""
    timed, shapes = tiers["visemes"], mouth_shapes(units)
    if kind == "shapes":
        pairs = zip(timed, tiers["phonemes"], strict=True)
        timed = [viseme._replace(text=shapes.get(viseme.text) or shape_of(phoneme.text)) for viseme, phoneme in pairs]
    cues = rhubarb.cues_of(timed, duration)
    write_atomically(stem.with_name(f"{stem.name}.tsv"), rhubarb.format_tsv(cues).encode())
    write_json(stem.with_name(f"{stem.name}.json"), rhubarb.as_json(cues, clip.name))


def align(arguments: Namespace) -> int:
    if arguments.text is None and not arguments.transcripts:
        refuse(arguments, ["lexicon"], "without --text or --transcripts, only the run's own words are aligned")
    names = stems(arguments.files, arguments.out, (".TextGrid", ".json"), arguments.force)
    stems(arguments.files, arguments.out / "rhubarb", (".tsv", ".json"), arguments.force)
    texts, run = _texts(arguments), Run(arguments.run)
    with run.checked():
        system = arguments.system
        if (
            system is None
            and any(entry["system"] == AUDIO for entry in run.about["systems"])
            and all(map(_has_sound, arguments.files))
        ):
            print(
                f"Aligning the sound. For the lips, give --system {name_of(run.best_system(None, arguments.speaker))}.",
                file=sys.stderr,
            )
            system = AUDIO
        scored = VisemeMap("", run.about["score_visemes"]) if "score_visemes" in run.about else load_map("fisher")
    recogniser = Recogniser.load(
        arguments.run, system, arguments.speaker, arguments.cache, "viterbi", arguments.device, arguments.trust
    )
    if arguments.map:
        visemes = map_of_run(run, arguments.map, arguments.system, arguments.speaker)
        visemes.check_fits(phones_of(recogniser.system.lexicon))
    else:
        visemes = recogniser.system.map if recogniser.system.map.groups_phonemes else scored
    new = {word for text in texts if isinstance(text, tuple) for word in text} - recogniser.system.lexicon.keys()
    aligner, status = (
        Aligner(recogniser.system, recogniser.front_end.frame_rate, visemes, load_lexicon(new, arguments.lexicon)),
        0,
    )
    for path, name, text, frames in zip(
        arguments.files, names, texts, recogniser.frames(arguments.files, _landmarks(arguments)), strict=True
    ):
        try:
            if text is None:
                (recognised,) = sentences_of(recogniser.system, [frames], recogniser.front_end.frame_rate)
                text = (
                    recognised
                    if isinstance(recognised, InputError)
                    else tuple(word.text for word in recognised[0].words)
                )
            if isinstance(frames, InputError) or isinstance(text, InputError):
                raise next(error for error in (frames, text) if isinstance(error, InputError))
            duration, tiers = aligner(frames, text)
        except InputError as error:
            status = bool(failed(path, error))
            continue
        write_atomically(arguments.out / f"{name}.TextGrid", format_textgrid(tiers, duration).encode())
        write_json(
            arguments.out / f"{name}.json",
            {"duration": duration} | {key: [w._asdict() for w in tier] for key, tier in tiers.items()},
        )
        _write_cues(tiers, duration, visemes, arguments.cues, path, arguments.out / "rhubarb" / name)
        print(arguments.out / f"{name}.TextGrid")
    return int(status)
