"""Undoing the changes that annotation tools make to the names of uploaded files."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote

from inference.imaging.names import list_path_suffixes

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HASH = rf"(?:{_UUID}|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{{8,64}})"
_HASH_PREFIX = re.compile(rf"^{_HASH}(?:-|__?)(?=.)")
_HASH_SUFFIX = re.compile(rf"(?<=.)[-_.]{_HASH}$")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)(?=.)")
"""Label Studio's. One in 43 is all digits, and looks like a date or a record number."""
_UPLOAD_DIRECTORY = re.compile(r"(^|[\\/])upload[\\/]")
_COLLISION_SUFFIX = re.compile(r"(?<=.)_(?=.+[A-Z])(?=.*[a-z])[A-Za-z0-9]{7}$")
"""Django's, which Label Studio adds if an upload's name is taken."""
_ROBOFLOW_SUFFIX = re.compile(r"(?:_(?:png|jpe?g|tiff?|bmp|dcm))?\.rf\.[0-9a-z]{20,}$", re.IGNORECASE)
_TOKEN = re.compile(r"[^\W_]+")


def split_file_name(path: str) -> tuple[str, str]:
    """Return the stem of `path` and its image extension, which may be empty."""
    stem = (list_path_suffixes(path) or [""])[-1]
    return stem, re.split(r"[\\/]", path.strip())[-1].removeprefix(stem)


def tokenize_stem(stem: str) -> list[str]:
    """Return the runs of letters and digits in `stem`."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", stem).casefold())


def normalize_stem(stem: str) -> set[str]:
    """Return `stem` with its punctuation replaced by underscores, and with it deleted as Django does."""
    sanitized = re.sub(r"[^-\w. ]", "", unicodedata.normalize("NFKC", stem))
    return {"_".join(tokenize_stem(spelling)) for spelling in (stem, sanitized)} - {""}


def recover_stems(paths: Collection[str]) -> dict[str, list[str]]:
    """Return the stems that each path may have had before it was renamed, the least changed first."""
    stems = {path: split_file_name(unquote(path))[0] for path in paths}
    has_upload_prefixes = any(
        _UPLOAD_PREFIX.match(stem) and _HASH_PREFIX.match(stem) for stem in stems.values()
    )
    candidates = {}
    for path, stem in stems.items():
        is_upload = bool(_UPLOAD_DIRECTORY.search(path))
        without_roboflow = _ROBOFLOW_SUFFIX.sub("", stem)
        without_prefix = _HASH_PREFIX.sub("", without_roboflow)
        if without_prefix == without_roboflow and (is_upload or has_upload_prefixes):
            without_prefix = _UPLOAD_PREFIX.sub("", without_prefix)
        without_suffix = _HASH_SUFFIX.sub("", without_prefix)
        if without_suffix == without_prefix and is_upload:
            without_suffix = _COLLISION_SUFFIX.sub("", without_prefix)
        candidates[path] = list(dict.fromkeys([without_roboflow, without_prefix, without_suffix]))
    return candidates
