"""Erasing a trainee's attempts, including those whose video is still in the tutor's directory."""

import shutil
from typing import Any

from annotate.images.pseudonyms import get_pseudonyms
from annotate.tutor.models import Attempt


def erase_attempts(*, pseudonym: str, **_: Any) -> None:
    usernames = Attempt.objects.values_list("trainee__username", flat=True).distinct()
    erased_usernames = [
        username for username in usernames if get_pseudonyms().hash_patient_id(username) == pseudonym
    ]
    attempts = Attempt.objects.filter(trainee__username__in=erased_usernames)
    # Before the commit, because only the rows lead to the directories.
    for attempt in attempts:
        shutil.rmtree(attempt.directory, ignore_errors=True)
    attempts.delete()
