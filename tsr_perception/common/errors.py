"""`InputError`, the one exception that users are meant to see."""


class InputError(Exception):
    """Something given to Sign Guard cannot be used. The message names the cause and the fix."""
