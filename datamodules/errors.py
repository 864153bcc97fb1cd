"""The error for a mistake that the user can mend."""


class InputError(ValueError):
    """A wrong file, folder or option. The message names it and the fix; a command exits with status 2."""
