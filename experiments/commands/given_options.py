"""A command line as plain values. Imports no torch."""

import re
from difflib import get_close_matches
from typing import Any, NoReturn

from jsonargparse import ArgumentParser, Namespace

from datamodules.errors import InputError

_NOT_A_LIST = re.compile(
    r'key "([\w.]+)".*Subtypes: \[list\[(?:str|int|float)\].*Expected a <class .list.*value: (.+)', re.S
)


class PlainParser(ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        """Names the option, without the many lines of usage that would bury it."""
        if wrong := _NOT_A_LIST.search(message):
            raise InputError(f"--{wrong[1]} takes a list. Give '[{wrong[2].strip().strip('[]')}]'.")
        options = [option for action in self._actions for option in action.option_strings]
        unknown = re.findall(r"--[\w.-]+", message) if "nrecognized" in message else []
        close = [match for name in unknown for match in get_close_matches(name, options, 1, 0.75)]
        advice = f"Did you mean {' '.join(close)}?" if close else f"`{self.prog} --help` lists the options."
        raise InputError(f"{message.strip()}\n{advice}")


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
