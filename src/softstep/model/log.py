"""How does a library call tell its user something that is no result? As a warning of the logger `softstep`.

Python prints that on stderr, unless the program has set up logging of its own.
"""

from softstep.model.escape import safe


def warn(message: str) -> None:
    """The message may hold text from the web."""
    import logging  # slow to import, and seldom needed

    logging.getLogger("softstep").warning("%s", safe(message))
