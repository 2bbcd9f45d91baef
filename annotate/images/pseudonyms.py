"""Access to the pseudonym generator with this installation's key."""

from django.conf import settings

from inference.imaging.dicom.pseudonyms import Pseudonyms


def get_pseudonyms() -> Pseudonyms:
    return Pseudonyms(settings.PSEUDONYM_KEY.encode())
