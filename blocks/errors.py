"""The error for a network that cannot be built as asked."""


class NetworkError(ValueError):
    """A wrong option or missing weights. The message names the fix; a command exits with status 2."""
