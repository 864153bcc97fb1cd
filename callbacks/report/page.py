"""The base of every page: one file with its style and pictures inside, in which users' names stay text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from callbacks.files import replace_text
from callbacks.wording import counted

SCORE_TITLES = {"ap50": "AP50", "ap75": "AP75", "ap": "AP", "f1": "F1", "iou": "IoU", "ada": "Ada"}


def render(template: Path, **values: Any) -> str:
    """The template may extend `base.html` and import the macros of `parts.html`."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"score_title": score_title, "counted": counted}
    return environment.get_template(template.name).render(values)


def write_page(path: Path, template: Path, **values: Any) -> None:
    replace_text(path, render(template, **values))


def score_title(name: str) -> str:
    """`pixel_f1` -> `Pixel F1`."""
    title = " ".join(SCORE_TITLES.get(word, word) for word in name.split("_"))
    return title[:1].upper() + title[1:]
