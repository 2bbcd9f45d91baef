"""The rule that a read is approved by someone other than its author."""

from annotate.accounts.models import User
from annotate.reading.models import Case, Read


def has_read(case: Case, user: User) -> bool:
    return case.reads.filter_finished().filter(author=user).exists()


def is_own_work(read: Read, user: User) -> bool:
    """Return whether approval by `user` would leave `read` unchecked by a second person.

    A reviewer who corrects other users' reads counts as that second person. A reader of the case does not:
    their correction could turn any read into their own, and a consensus includes their vote.
    """
    if read.origin == Read.Origin.CONSENSUS:
        return has_read(read.case, user)
    return read.author_id == user.pk and (read.origin != Read.Origin.CORRECTION or has_read(read.case, user))


def can_approve(read: Read, reviewer: User) -> bool:
    return read.case.project.one_person or not is_own_work(read, reviewer)
