"""The one family of errors that a user can act on."""


class UserError(Exception):
    """Says what is wrong, where, and what to try. The command line prints it and exits 2."""
