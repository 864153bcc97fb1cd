"""A command line as plain values. Imports no torch."""

from typing import Any

from jsonargparse import ArgumentParser, Namespace


def parse_options(parser: ArgumentParser, argv: list[str], **how: Any) -> Namespace:
    """A group that is given as a file, such as `--data set.yaml`, would keep that file's path among its options."""
    return parser.parse_args(argv, **how).clone(with_meta=False)


def given_data_options(parser: ArgumentParser, argv: list[str]) -> dict[str, Any]:
    """Without the defaults, which must not replace what a checkpoint remembers."""
    return parse_options(parser, argv, defaults=False).as_dict().get("data", {})
