"""The one error that users are meant to see."""


class InputError(Exception):
    """An input or a setting can't be used. The message names it, and says how to mend it."""
