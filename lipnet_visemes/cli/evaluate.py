"""`evaluate`, which takes the `corpus` overrides of `train`."""

from argparse import Namespace

from lipnet_visemes.configuration.building import corpus_of, split_of
from lipnet_visemes.configuration.composing import Request, composed
from lipnet_visemes.configuration.overrides import key_of, prepared, value_of
from lipnet_visemes.corpora.corpus import TEST
from lipnet_visemes.errors import InputError, as_path
from lipnet_visemes.experiments import evaluate as evaluating
from lipnet_visemes.interop.source import corpus_of_run, utterances_of
from lipnet_visemes.store.run import Run

_OTHER_KEYS = "out", "cache", "decoder", "language.lexicon", "trainer.accelerator"


def evaluate(arguments: Namespace) -> None:
    run, overrides = Run(arguments.run), prepared(arguments.overrides)
    values = {key_of(override): value_of(override) for override in overrides}
    of_corpus = {key: value for key, value in values.items() if key.partition(".")[0] == "corpus"}
    for key in (key for key in values if key not in (*of_corpus, *_OTHER_KEYS)):
        raise InputError(f"{key} does not apply: evaluate takes corpus, corpus.*, {', '.join(_OTHER_KEYS)}")
    if not values.get("out"):
        raise InputError("evaluate needs out=DIR, a new folder for the results")
    if "corpus" in values:
        settings = composed(Request([override for override in overrides if key_of(override) in of_corpus]))
        corpus, split = corpus_of(settings), split_of(settings)
    else:
        changes = {key.removeprefix("corpus."): value for key, value in of_corpus.items()}
        corpus, split = corpus_of_run(run, changes, arguments.trust)
    if of_corpus or "study" in run.about:
        utterances = evaluating.test_utterances(corpus, split)
    else:
        part = run.holding(run.best_system(arguments.system))
        utterances = [u for u in utterances_of(run, part, corpus, split) if u.side == TEST]
    paths = {key: as_path(values[key]) if values.get(key) else None for key in ("cache", "language.lexicon")}
    device = values.get("trainer.accelerator", arguments.device)
    choices = evaluating.Choices(
        arguments.system,
        arguments.speaker,
        paths["cache"] or arguments.cache,
        values.get("decoder", "auto"),
        "cuda" if device == "gpu" else device,
        arguments.trust,
    )
    test = evaluating.TestSet(corpus, utterances, split.max_lost, paths["language.lexicon"])
    evaluating.evaluate(run, test, choices, as_path(values["out"]))
