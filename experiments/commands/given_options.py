"""A command line as plain values. Imports no torch."""

from typing import Any

from jsonargparse import ArgumentParser, Namespace


def parse_options(parser: ArgumentParser, argv: list[str], **how: Any) -> Namespace:
    """A group that is given as a file, such as `--data set.yaml`, would keep that file's path among its options."""
    return parser.parse_args(argv, **how).clone(with_meta=False)


def parse_over_checkpoint(parser: ArgumentParser, argv: list[str]) -> Namespace:
    """`data` is a dict of only what was given, since defaults must not replace what a checkpoint remembers."""
    defaults = parser.get_defaults()
    del defaults["data"]
    options = parse_options(parser, argv, namespace=defaults, defaults=False)
    options.data = options.as_dict().get("data", {})
    return options
