"""Matching of file names in tables and annotation files to images.

Directories are often copied or renamed, so a path also matches by its suffixes, with and without extension.
"""

import re

MAX_SUFFIX_DEPTH = 4
_EXTENSION = re.compile(r"(?<=[^/])\.(dcm|dicom|dic|ima|png|jpe?g|tiff?|nii(\.gz)?)$", re.IGNORECASE)


def list_path_suffixes(path: str) -> list[str]:
    """Return the suffixes of `path`, from the full path down to its stem."""
    parts = [part for part in re.split(r"[\\/]", path.strip()) if part not in ("", ".", "..")]
    tails = ["/".join(parts[-depth:]) for depth in (len(parts), *range(MAX_SUFFIX_DEPTH, 0, -1))]
    return list(dict.fromkeys(name for tail in tails for name in (tail, _EXTENSION.sub("", tail)) if name))


def find_unique_suffixes(paths: set[str]) -> dict[str, list[str]]:
    """Return each path's suffixes, excluding those that it shares with another of `paths`."""
    suffixes_by_path = {path: list_path_suffixes(path.casefold()) for path in paths}
    paths_by_suffix: dict[str, set[str]] = {}
    for names in suffixes_by_path.values():
        for name in names[1:]:
            paths_by_suffix.setdefault(name, set()).add(names[0])
    return {
        path: names[:1] + [name for name in names[1:] if len(paths_by_suffix[name]) == 1]
        for path, names in suffixes_by_path.items()
    }
