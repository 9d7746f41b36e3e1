"""What the stages have to tell the user. It is shown as it comes, and kept for the run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lipnet_visemes import progress
from lipnet_visemes.corpora.corpus import Utterance
from lipnet_visemes.errors import listing
from lipnet_visemes.store.places import shareable
from lipnet_visemes.visemes.maps import VisemeMap

_PROBLEMS_SHOWN = 5


class Problem(NamedTuple):
    """A row of `problems.csv`."""

    id: str
    side: str | None
    action: str
    cause: str


@dataclass
class Journal:
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def note(self, *texts: str) -> None:
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                progress.say(text)

    def left_out(self, units: VisemeMap, phones: Sequence[str]) -> None:
        if not units.spelling and (missing := units.left_out(phones)):
            self.note(f"The map {units.name} leaves out {listing(missing, 50)}, which go to gar.")

    def report(self, action: str, causes: Iterable[tuple[Utterance, object]]) -> None:
        """List what was done about some utterances, less those already listed, and show the first few."""
        listed = {problem.id for problem in self.problems if problem.action == action}
        new = [Problem(u.id, u.side, action, str(cause)) for u, cause in causes if u.id not in listed]
        self.problems += [problem._replace(cause=shareable(problem.cause)) for problem in new]
        for problem in new[:_PROBLEMS_SHOWN]:
            progress.say(f"{problem.id}: {action}: {problem.cause}")
        if rest := [problem.id for problem in new[_PROBLEMS_SHOWN:]]:
            progress.say(f"Also {action}, and listed in problems.csv: {listing(rest, 3)}")
