"""What reading a set found wrong or worth saying, gathered so that the user hears it all in one pass."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """A fault in one file, or in the whole set when `path` is "."."""

    path: str
    message: str
    fatal: bool = False
    skippable: bool = False
    """`skip_broken` would let the run go on without this file."""

    def __str__(self) -> str:
        return self.message if self.path == "." else f"{self.path}: {self.message}"


def some_of(names: Sequence[str], shown: int = 3, between: str = ", ") -> str:
    """The first few names, and how many more there are."""
    return between.join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


class Findings:
    """Collects problems, each with its file, and condenses those that do not stop a run into notes."""

    def __init__(self, skip_broken: bool = False) -> None:
        self.problems: list[Problem] = []
        self._skip_broken = skip_broken
        self._said: list[str] = []
        self._files_by_topic: dict[str, Counter[str]] = defaultdict(Counter)

    def say(self, note: str) -> None:
        self._said.append(note)

    def count(self, topic: str, path: str, times: int = 1) -> None:
        """Count something that is no fault but must not pass in silence."""
        if times:
            self._files_by_topic[topic][path] += times

    def warn(self, topic: str, path: str, message: str) -> None:
        self.count(topic, path)
        self.problems.append(Problem(path, message))

    def refuse(self, message: str, path: str = ".") -> None:
        self.problems.append(Problem(path, message, fatal=True))

    def broken(self, path: str, message: str) -> None:
        """A file that cannot be used: fatal, unless the user said to skip such files."""
        if self._skip_broken:
            self.warn("Broken files, skipped", path, message)
        else:
            self.problems.append(Problem(path, message, fatal=True, skippable=True))

    @property
    def refused(self) -> bool:
        return any(problem.fatal for problem in self.problems)

    @property
    def notes(self) -> list[str]:
        return self._said + [
            f"{topic}: {paths.total()} ({some_of(list(paths))})." for topic, paths in self._files_by_topic.items()
        ]
