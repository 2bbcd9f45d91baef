"""Image lookup by keyed hashes of file names and identifiers. An ambiguous name matches no image."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

from django.db.models import QuerySet

from annotate.common.batching import split_into_batches
from annotate.exchange.models import LookupKey
from annotate.images.models import Image, Subject
from annotate.images.pseudonyms import get_pseudonyms
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.names import find_unique_suffixes, list_path_suffixes
from inference.imaging.renaming import normalize_stem, recover_stems, split_file_name, tokenize_stem

NIFTI_EXTENSIONS = (".nii", ".nii.gz")


class ImageNotFoundError(UserError):
    """No image in the project matches a name."""

    def __init__(self) -> None:
        super().__init__("no film in this project has that name")


class Key(NamedTuple):
    """A hashed name by which an image can be looked up."""

    digest: int
    kind: Literal["film", "ending", "study"]
    """"ending" is a path without its leading directories. Only a "study" key may match several images."""


@dataclass(frozen=True)
class Match:
    """The images that one query matched and the matching key, or the message for an ambiguous key."""

    image_ids: tuple[int, ...] = ()
    key: Key | None = None
    ambiguity: str = ""


def hash_lookup_name(purpose: str, name: str) -> int:
    """Return a 63-bit keyed hash of `name` in the namespace `purpose`."""
    if purpose == "accession" and re.fullmatch(r"\s*\d+\s*", name):
        name = name.strip().lstrip("0")  # Spreadsheets drop leading zeros.
    return int(get_pseudonyms().hash_value(purpose, name)[:16], 16) >> 1


def compute_image_digests(path: str, instance_uid: str | None = None) -> list[int]:
    """Return the lookup digests of an image's `path`, its suffixes and its `instance_uid`."""
    digests = [hash_lookup_name("file", name) for name in list_path_suffixes(path)]
    stem, extension = split_file_name(path)
    if extension.lower() in NIFTI_EXTENSIONS:
        digests.append(hash_lookup_name("affine applied", stem))
    for normalized in normalize_stem(stem) - {stem.casefold()}:
        digests += [
            hash_lookup_name("normalized file", name) for name in {normalized, normalized + extension}
        ]
    return [*digests, hash_lookup_name("instance", instance_uid)] if instance_uid else digests


def build_study_keys(study_uid: str | None, accession: str | None) -> list[Key]:
    identifiers = {"study": study_uid, "accession": accession}
    return [Key(hash_lookup_name(purpose, name), "study") for purpose, name in identifiers.items() if name]


def build_name_keys(names: Iterable[str]) -> dict[str, list[Key]]:
    """Return the keys for every interpretation of each name: path, path suffix, UID or accession number."""
    keys: dict[str, list[Key]] = {}
    for name, suffixes in find_unique_suffixes(set(names)).items():
        keys[name] = []
        for suffix in suffixes:
            has_all_directories = suffix.count("/") == suffixes[0].count("/")
            keys[name].append(
                Key(hash_lookup_name("file", suffix), "film" if has_all_directories else "ending")
            )
        # Files are often named after the UID or accession number of the image that they describe.
        if suffixes and "/" not in suffixes[-1]:
            stem = suffixes[-1]
            keys[name] += [Key(hash_lookup_name("instance", stem), "film"), *build_study_keys(stem, stem)]
    return keys


def save_lookup_keys(*, project: Project, digests: Iterable[tuple[int, int]]) -> None:
    """Save a `LookupKey` for each (image id, digest) pair in `digests`."""
    keys = [LookupKey(project_id=project.pk, image_id=pk, digest=digest) for pk, digest in set(digests)]
    LookupKey.objects.bulk_create(keys, ignore_conflicts=True)


def match_images(
    project: Project, queries: Sequence[Sequence[Key]], preferred_ids: Collection[int] = ()
) -> list[Match]:
    """Return, for each query, the images that match its first stored key.

    Among images that share a file name, those in `preferred_ids` take precedence, because a table describes
    the images that were imported with it.
    """
    matches = [Match()] * len(queries)
    unmatched_indices = list(range(len(queries)))
    rank = 0
    while unmatched_indices := [index for index in unmatched_indices if rank < len(queries[index])]:
        images_by_digest = _find_images_by_digest(
            project, {queries[index][rank].digest for index in unmatched_indices}
        )
        for index in unmatched_indices:
            key = queries[index][rank]
            if key.digest in images_by_digest:
                matches[index] = _select_match(key, images_by_digest[key.digest], preferred_ids)
        unmatched_indices = [index for index in unmatched_indices if matches[index].key is None]
        rank += 1
    return matches


def _find_images_by_digest(project: Project, digests: set[int]) -> dict[int, dict[int, int | None]]:
    """Return {digest: {image id: subject id}}. The subject id is None if the patient is unknown."""
    images_by_digest: dict[int, dict[int, int | None]] = defaultdict(dict)
    for chunk in split_into_batches(digests):
        keys = LookupKey.objects.filter(project=project, digest__in=chunk)
        for digest, image_id, subject_id, unnamed in keys.values_list(
            "digest", "image_id", "image__subject_id", "image__subject__unnamed"
        ):
            images_by_digest[digest][image_id] = None if unnamed else subject_id
    return images_by_digest


def _select_match(
    key: Key, subject_ids_by_image: dict[int, int | None], preferred_ids: Collection[int]
) -> Match:
    if key.kind == "study":
        if len(subject_ids := set(subject_ids_by_image.values()) - {None}) > 1:
            return Match((), key, f"films of {len(subject_ids)} different patients have that number")
        return Match(tuple(sorted(subject_ids_by_image)), key)
    candidates = [image_id for image_id in subject_ids_by_image if image_id in preferred_ids] or list(
        subject_ids_by_image
    )
    if len(candidates) > 1:
        return Match((), key, f"{len(candidates)} films have that name; give its folder too")
    return Match((candidates[0],), key)


def find_images(project: Project, names: Iterable[str]) -> dict[str, Image | UserError]:
    """Return the single matching image, or the lookup error, for each of `names`.

    A name is a path, a file name, a stem, an accession number, or a study or instance UID, either original or
    pseudonymous. Pass all names of one annotation file together, so that shared path suffixes are detected.
    """
    keys = build_name_keys(names)
    matches = dict(zip(keys, match_images(project, list(keys.values())), strict=True))
    unmatched_names = {
        list_path_suffixes(name)[-1]: name for name, match in matches.items() if not match.key and keys[name]
    }
    for chunk in split_into_batches(unmatched_names):
        exported_images = Image.objects.filter(cases__project=project, instance_uid__in=chunk)
        matches |= {
            unmatched_names[uid]: Match((pk,))
            for uid, pk in exported_images.values_list("instance_uid", "pk")
        }
    images = Image.objects.in_bulk({match.image_ids[0] for match in matches.values() if match.image_ids})
    return {name: _resolve_match(match, images) for name, match in matches.items()}


def _resolve_match(match: Match, images: dict[int, Image]) -> Image | UserError:
    if len(match.image_ids) == 1:
        return images[match.image_ids[0]]
    if match.image_ids:
        return UserError(f"that study has {len(match.image_ids)} films")
    return UserError(match.ambiguity) if match.ambiguity else ImageNotFoundError()


def find_renamed_images(project: Project, names: Collection[str]) -> dict[str, Image | UserError]:
    """Match names that another tool gave a hash or sanitised. Names with no candidate are omitted."""
    tiers = {
        name: [
            _compute_spelling_digests(stem, extension)
            for stem in stems
            for extension in dict.fromkeys([split_file_name(name)[1], ""])
        ]
        for name, stems in recover_stems(names).items()
    }
    images_by_digest = _find_images_by_digest(project, set().union(*chain.from_iterable(tiers.values())))
    candidates = {}
    for name, name_tiers in tiers.items():
        for digests in name_tiers:
            if image_ids := {pk for key in digests for pk in images_by_digest.get(key, ())}:
                candidates[name] = image_ids
                break
    images = Image.objects.in_bulk({min(image_ids) for image_ids in candidates.values()})
    return {
        name: images[min(image_ids)]
        if len(image_ids) == 1
        else UserError(f"its file was renamed, and {len(image_ids)} {project.noun}s could be the original")
        for name, image_ids in candidates.items()
    }


def _compute_spelling_digests(stem: str, extension: str) -> set[int]:
    """Return the lookup digests of every file name that may have been sanitised to `stem`."""
    if not (tokens := tokenize_stem(stem)):
        return set()
    # Images imported by earlier releases have no normalised keys, so the usual spellings are tried too.
    spellings = {stem, *(separator.join(tokens) for separator in "_- .")}
    if len(tokens) > 1 and tokens[-1].isdigit():
        spellings |= {f"{separator.join(tokens[:-1])} ({tokens[-1]})" for separator in "_- "}
    digests = {hash_lookup_name("file", spelling + extension) for spelling in spellings}
    digests.add(hash_lookup_name("normalized file", "_".join(tokens) + extension))
    if not extension:
        digests |= {hash_lookup_name("instance", stem), *(key.digest for key in build_study_keys(stem, stem))}
    return digests


def is_stored_in_voxel_order(project: Project, image: Image, names: Iterable[str]) -> bool:
    """Return whether `image` is a NIfTI file with one of `names`, from a release that ignored affines."""
    stems = {split_file_name(name)[0] for name in names}
    keys = set(image.lookup_keys.filter(project=project).values_list("digest", flat=True))
    return any(
        hash_lookup_name("file", stem + extension) in keys
        and hash_lookup_name("affine applied", stem) not in keys
        for stem in stems
        for extension in NIFTI_EXTENSIONS
    )


def filter_images_by_identifier(images: QuerySet[Image], name: str) -> QuerySet[Image]:
    """Return the `images` whose accession number, patient ID or pseudonym is `name`."""
    keys = LookupKey.objects.filter(
        project__in=Project.objects.all(), digest=hash_lookup_name("accession", name)
    )
    subjects = Subject.objects.filter(
        pseudonym__in=[get_pseudonyms().hash_patient_id(name), name.strip().upper()]
    )
    image_ids = [*keys.values_list("image", flat=True), *subjects.values_list("images", flat=True)]
    return images.filter(pk__in=image_ids).select_related("subject")
