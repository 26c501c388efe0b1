"""The failures that users can mend. Any other exception is a fault of the machine or of the code."""


class InputError(ValueError):
    """Stops the run, with a message that names the cause and no traceback."""


class BadSong(InputError):
    """One song cannot be used, and the rest go on. The message reads "kind: detail"; summaries group by kind."""
