"""Tests of matching imported annotations to images, pixel grids and reader slots."""

import json

import nibabel
import numpy as np
import pytest

from annotate.exchange.annotations.audit import describe_import_faults
from annotate.exchange.annotations.services import AnnotationImportOptions, import_annotations
from annotate.exchange.lookup import hash_lookup_name
from annotate.exchange.models import LookupKey
from annotate.images.models import Subject
from annotate.reading.annotation.queue import claim_next_read
from annotate.reading.models import Case, Read
from annotate.studies.gold_sets.sampling import sample_gold_set
from inference.imaging.renaming import normalize_stem
from tests.support.factories import annotation_files
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_raster

ROBOFLOW_SUFFIX = "_png.rf.0123456789abcdef0123456789abcdef.jpg"
TUBE = {"airway": "ett", "airway_path": [[26, 0], [26, 9]], "airway_tip_seen": True}
LABELS = np.zeros((240, 256), np.uint8)
LABELS[10:90, 126:130], LABELS[117:124, 125:132] = 1, 2
DATASET = json.dumps({"labels": {"background": 0, "tube": 1, "carina": 2}})


def import_images(import_fixture, *names):
    import_fixture.run_import(
        *(
            import_fixture.write_file(name, encode_raster(build_ramp(240, 256, top=255, seed=seed)))
            for seed, name in enumerate(names)
        )
    )


def import_files(import_fixture, files, **options):
    for name, content in files.items():
        import_fixture.write_file(f"labels/{name}", content)
    return import_annotations(
        project=import_fixture.project,
        path=import_fixture.directory / "labels",
        options=AnnotationImportOptions(**options),
    )


def import_landmarks(import_fixture, *names, **options):
    return import_files(
        import_fixture,
        {"a.jsonl": "".join(annotation_files.build_landmarks(name, **TUBE) for name in names)},
        **options,
    )


def encode_nifti(pixels, *, spacing_mm=1.5):
    """Return `pixels` with reversed rows, as dcm2niix writes them."""
    image = nibabel.Nifti1Image(pixels[::-1].T[..., None], np.diag([-spacing_mm, spacing_mm, 1, 1]))
    image.header.set_xyzt_units("mm")
    return image.to_bytes()


@pytest.mark.parametrize(
    ("original", "renamed"),
    [
        ("bed4.png", "images/5e0c91ab-bed4.png"),
        ("bed4.png", "5e0c91ab__bed4.png"),
        ("bed4.png", "/data/upload/4/20240101-bed4.png"),
        ("bed4.png", "/data/upload/bed4_a1B2c3D.png"),
        ("bed4.png", "bed4_9f86d081884c.jpg"),
        ("bed4.png", f"bed4{ROBOFLOW_SUFFIX}"),
        ("bed 4 (2).png", f"bed-4-2-{ROBOFLOW_SUFFIX}"),
        ("bed 4 (2).png", "5e0c91ab-bed_4_2.png"),
        ("bed 4.png", "bed%204.png"),
        ("Bed_4 o'clock(2).png", "5e0c91ab-Bed_4_oclock2.png"),
    ],
)
def test_renamed_file_matches_its_image(import_fixture, original, renamed):
    import_images(import_fixture, original, "bed42.png")
    result = import_landmarks(import_fixture, renamed)
    assert (result.counts, result.problems) == ({"unreviewed": 1, "renamed": 1}, [])
    assert Read.objects.get().case.image == import_fixture.get_image(original)


def test_renamed_file_matches_image_stored_without_normalized_keys(import_fixture):
    import_images(import_fixture, "bed 4 (2).png")
    [stem] = normalize_stem("bed 4 (2)")
    keys = LookupKey.objects.filter(
        digest__in=[hash_lookup_name("normalized file", name) for name in (stem, f"{stem}.png")]
    )
    assert keys.delete()[0] == 2
    assert import_landmarks(import_fixture, "5e0c91ab-bed_4_2.png").counts["unreviewed"] == 1


@pytest.mark.parametrize(
    ("originals", "names", "cause"),
    [
        (["bed 4.png", "bed_4.png"], ["5e0c91ab-bed_4.png"], "2 films could be the original"),
        (["a/bed4.png", "b/bed4.png"], ["5e0c91ab-bed4.png"], "2 films could be the original"),
        (["bed4.png"], ["5e0c91ab-bed4.png", "77aa00bb-bed4.png"], "2 annotated files"),
        (["bed4.png"], ["20240101-bed4.png", "bed4_lateral.png", "bed_4.png"], "import its film first"),
    ],
)
def test_ambiguous_renamed_file_matches_no_image(import_fixture, originals, names, cause):
    import_images(import_fixture, *originals)
    result = import_landmarks(import_fixture, *names)
    assert result.counts == {"unmatched": len(names)}
    assert all(cause in issue.cause for issue in result.problems)


@pytest.mark.parametrize("spacing_mm", [1.5, 3])
def test_nifti_mask_is_oriented_and_spacing_is_validated(import_fixture, spacing_mm):
    import_fixture.run_import(
        import_fixture.write_file(
            "bed4.dcm", encode_radiograph(build_ramp(240, 256), PixelSpacing=[1.5, 1.5])
        )
    )
    files = {"dataset.json": DATASET, "bed4.nii": encode_nifti(LABELS, spacing_mm=spacing_mm)}
    result = import_files(import_fixture, files)
    if spacing_mm == 3:
        assert "spacing of 3 x 3 mm" in result.problems[0].cause
    else:
        assert Read.objects.get().measurements["ett_carina_mm"] == pytest.approx(45.75, abs=0.1)


@pytest.mark.parametrize(("affine_was_applied", "expected_top"), [(True, 10), (False, 150)])
def test_nifti_mask_uses_voxel_order_of_stored_image(import_fixture, affine_was_applied, expected_top):
    import_fixture.run_import(import_fixture.write_file("bed4.nii", encode_nifti(build_ramp(240, 256))))
    if not affine_was_applied:
        LookupKey.objects.get(digest=hash_lookup_name("affine applied", "bed4")).delete()
    import_files(import_fixture, {"dataset.json": DATASET, "bed4.nii": encode_nifti(LABELS)})
    assert (
        Read.objects.get().annotations.get_shapes_by_label("tube")[0].rle.crop_to_bounds()[2] == expected_top
    )


def test_branching_mask_is_imported_as_suggestion(import_fixture):
    import_fixture.project.protocol_name = "cvc"
    import_fixture.project.save()
    import_images(import_fixture, "bed4.png")
    branched_mask = np.zeros_like(LABELS)
    branched_mask[60:63, 20:240] = branched_mask[60:150, 120:123] = 255
    result = import_files(import_fixture, {"bed4.png": encode_raster(branched_mask)}, standing="approved")
    assert (result.counts, Case.objects.get().state) == ({"branched": 1}, "to_read")
    assert "two catheters" in result.format_summary()[0]
    assert not list(describe_import_faults())
    Read.objects.update(origin=Read.Origin.IMPORT)  # As earlier releases stored it.
    [message] = describe_import_faults()
    assert "branches" in message


def sample_blind_set(factory):
    Subject.objects.update(split="test")
    sample_gold_set(project=factory.project, user=factory.admin, name="Blind", size=1, readers=2)


def assert_two_blind_reader_slots(factory):
    drafts = [
        claim_next_read(project=factory.project, user=user) for user in (factory.admin, factory.reviewer)
    ]
    assert [(draft.shapes, draft.model_shown) for draft in drafts] == [([], False)] * 2
    assert Case.objects.get().gold is None


@pytest.mark.parametrize("standing", ["unreviewed", "approved"])
def test_import_preserves_reader_slots_of_blind_gold_set(import_fixture, factory, standing):
    import_images(import_fixture, "a.png")
    sample_blind_set(factory)
    result = import_landmarks(import_fixture, "a.png", standing=standing)
    assert result.counts == {"blind": 1}
    assert "blind gold set" in result.format_summary()[0]
    assert import_landmarks(import_fixture, "a.png", standing=standing).counts == {"already": 1}
    assert_two_blind_reader_slots(factory)


def test_blind_gold_set_sampled_after_import_gets_reader_slots(import_fixture, factory):
    import_images(import_fixture, "a.png")
    import_landmarks(import_fixture, "a.png")
    sample_blind_set(factory)
    assert not list(describe_import_faults())
    assert_two_blind_reader_slots(factory)


@pytest.mark.parametrize("standing", ["unreviewed", "approved"])
def test_describe_import_faults_lists_replaced_blind_reader(import_fixture, factory, standing):
    import_images(import_fixture, "a.png")
    sample_blind_set(factory)
    Case.objects.update(blind=False)  # Earlier releases ignored this flag.
    import_landmarks(import_fixture, "a.png", standing=standing)
    [message] = describe_import_faults()
    assert f"case {Case.objects.get().pk} of icu" in message
