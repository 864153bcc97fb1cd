"""The files that name YOLO's class numbers: data.yaml, classes.txt and obj.names."""

from pathlib import Path
from typing import Any

import yaml

from datamodules.sources.files import place_of, split_name
from datamodules.sources.findings import Findings
from datamodules.sources.formats.annotation import LabelError, class_name
from datamodules.sources.formats.content import read_content, read_text


def is_name_list(name: str) -> bool:
    _, stem, suffix = split_name(name)
    return suffix in (".names", ".labels") or (suffix == ".txt" and stem.lower() in ("classes", "_classes", "labels"))


def read_settings(root: Path, files: list[str], findings: Findings) -> dict[str, dict[str, Any]]:
    """Each YAML file that has `names`, by its path."""
    settings = {}
    for name in files:
        _, stem, suffix = split_name(name)
        if suffix not in (".yaml", ".yml"):
            continue
        try:
            # The base loader keeps every value as text, so a class named `no` or `010` keeps its name.
            document = yaml.load(read_content(root / name, 2**20), yaml.BaseLoader)
        except (yaml.YAMLError, LabelError, RecursionError) as error:
            if stem.lower() in ("data", "dataset"):
                findings.refuse(f"the YAML cannot be read: {' '.join(str(error).split())}.", name)
            continue
        if isinstance(document, dict) and "names" in document:
            settings[name] = document
    return settings


class ClassNames:
    """Finds the name list nearest to a label file."""

    def __init__(self, root: Path, files: list[str], settings: dict[str, dict[str, Any]], findings: Findings) -> None:
        self._by_place: dict[tuple[str, ...], dict[int, str]] = {}
        # Where both are in one place, the YAML comes last and wins; data.yaml wins over other YAML.
        ordered = sorted(settings, key=lambda name: split_name(name)[1].lower() == "data")
        for name in [*filter(is_name_list, files), *ordered]:
            try:
                names = settings[name]["names"] if name in settings else read_text(root / name).strip().splitlines()
                if names:
                    self._by_place[place_of(split_name(name)[0])] = _numbered(names, name in settings)
            except LabelError as error:
                findings.refuse(f"{error}.", name)

    def for_folder(self, folder: str) -> dict[int, str] | None:
        place = place_of(folder)
        for length in range(len(place), -1, -1):
            if place[:length] in self._by_place:
                return self._by_place[place[:length]]
        lists = list(self._by_place.values())
        return lists[0] if lists and all(names == lists[0] for names in lists) else None


def _numbered(names: object, from_yaml: bool) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(name for name in names if from_yaml or name.strip())}
    if not isinstance(names, dict) or not all(key.isdecimal() and len(key) < 9 for key in names):
        raise LabelError("`names` must be a list, or a map from class numbers to names")
    return {int(key): class_name(name, f"class {key}") for key, name in names.items()}
