"""Errors are split by who is at fault: bad traffic is counted, a bug is raised, and this one is explained."""


class UserError(Exception):
    """Something that the operator can mend. The message says what is wrong, where, and what to do."""
