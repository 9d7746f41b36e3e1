"""`check`, which takes the overrides of `train`."""

from collections.abc import Sequence
from functools import partial

from lipnet_visemes.configuration.building import corpus_of, group, split_of
from lipnet_visemes.configuration.composing import Request, composed
from lipnet_visemes.configuration.overrides import prepared
from lipnet_visemes.errors import as_list, as_path, plain_errors

_USAGE = "usage: lipnet-visemes check corpus=NAME corpus.root=PATH [any other override of train]"


def _check(argv: Sequence[str]) -> int:
    values = composed(Request(prepared(argv)))
    from lipnet_visemes import devices
    from lipnet_visemes.data.check import check
    from lipnet_visemes.recogniser.recordings import Opener
    from lipnet_visemes.recogniser.trackers import Trackers
    from lipnet_visemes.store.cache import Cache
    from lipnet_visemes.visemes.maps import CHARACTERS, WORDS

    split, model = split_of(values), values["model"]
    accelerator = values["trainer"].get("accelerator", "auto")
    device = devices.choose("cuda" if accelerator == "gpu" else accelerator)
    cache = Cache(None if values["cache"] is None else as_path(values["cache"]))
    opener = Opener(
        cache, group(values, "features"), Trackers(values["tracker"], group(values, "tracking"), device), spools=False
    )
    states = model.get("triphones", model).get("states", 1)
    spelled = all(name in (CHARACTERS, WORDS) for name in as_list(values["units"]))
    problems, notes, summary = check(
        partial(corpus_of, values), split, group(values, "language"), opener, states, values["seed"], spelled
    )
    for line in *(f"note: {note}" for note in notes), *problems:
        print(line)
    print(f"{summary}: {len(problems) or 'no'} {'problem' if len(problems) == 1 else 'problems'}.")
    return int(bool(problems))


def main(argv: Sequence[str]) -> int:
    if not argv or {"-h", "--help"} & set(argv):
        print(_USAGE)
        return 0 if argv else 2
    with plain_errors():
        return _check(argv)
