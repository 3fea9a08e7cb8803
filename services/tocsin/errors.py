"""Failures that Tocsin expects, and explains to its user."""


class TocsinError(Exception):
    """Something that only a person can mend. The message names the thing, the cause and the remedy."""


class Unavailable(Exception):
    """A server did not do what was asked, but may on a later try."""
