"""Errors that a user can act on. Anything else that is raised is a bug."""


class GpunodeError(Exception):
    """Its text is the whole message: the cause, and what to do."""


class InputError(GpunodeError):
    """An argument, a file or a variable is wrong."""


class Refusal(GpunodeError):
    """The machine and the declaration allow no safe plan."""


class ChangeError(GpunodeError):
    """A change was tried and did not take."""
