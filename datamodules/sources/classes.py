"""Class names: which spellings are one class, and which classes a run uses."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from datamodules.sources.files import fold
from datamodules.sources.findings import Findings, some_of


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    """What two names share when they mean one class: `nest`, `Nest` and `nest ` do."""
    return fold(" ".join(name.split()))


def choose_classes(
    labels: Iterable[str], wanted: list[str] | None, findings: Findings, *, craters: bool, scoring: bool
) -> list[str]:
    """The classes to use: those wanted, in that order, or else all that some object has, sorted."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in Counter(labels).items():
        spellings[class_key(label)][unicodedata.normalize("NFC", " ".join(label.split()))] += count
    found = {key: spellings[key].most_common(1)[0][0] for key in sorted(spellings)}
    for key, name in found.items():
        if len(spellings[key]) > 1:
            findings.say(f"{', '.join(map(repr, spellings[key]))} are read as one class, {name!r}.")

    if wanted is not None:
        chosen = {class_key(name): found.get(class_key(name), name.strip()) for name in wanted}
    else:
        chosen = {key: name for key, name in found.items() if craters and "crater" in key} or found
    if found and not scoring and (absent := [name for key, name in chosen.items() if key not in found]):
        findings.refuse(
            f"--data.classes names {some_of(absent)}, which no object has. "
            f"The set's classes are {some_of(list(found.values()), 30)}."
        )
    if others := [f"{name} ({spellings[key].total()})" for key, name in found.items() if key not in chosen]:
        findings.say(f"Objects of other classes are background: {some_of(others, 10)}. --data.classes chooses.")
    if craters and len(chosen) > 1:
        findings.say(f"All of {some_of(list(chosen.values()), 10)} count as craters. --data.classes chooses.")
    elif craters and wanted is None and (names := [name for key, name in chosen.items() if "crater" not in key]):
        findings.say(f"The set's only class, {names[0]}, counts as craters.")
    return list(chosen.values())
