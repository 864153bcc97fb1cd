"""Users' text on its way to standard output."""

import sys


def printable(text: str) -> str:
    """A Chinese file name must not crash a terminal that cannot show it."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
