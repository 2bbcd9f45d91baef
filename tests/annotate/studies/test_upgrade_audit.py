from fractions import Fraction

import nibabel
import numpy as np
import pytest
from django.urls import reverse
from django.utils import timezone

from annotate.exchange.imports.pipeline import import_images
from annotate.images.models import Image
from annotate.reading.models import Case
from annotate.studies.models.upgrade import UpgradeAudit
from annotate.studies.periodic import enqueue_upgrade_audits
from annotate.studies.upgrade.audit import diff_measurements
from annotate.studies.upgrade.findings import get_open_findings
from inference.imaging.intensities import compute_default_window
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.imaging.video.containers import Video
from tests.inference.imaging.test_dicom_attributes import add_overlay
from tests.inference.imaging.test_video_geometry import draw_ellipse, encode_display_video
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.image_files import build_dataset, build_ramp, encode_radiograph, encode_raster
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from webapp.commands.check.upgrade import report_upgrade_findings

pytestmark = pytest.mark.django_db


def make_marks():
    return build_annotations(
        build_box("tube", 13, 0, 17, 10), build_point("tip", 15, 10), build_point("carina", 15, 20)
    )


def start_audit(factory):
    UpgradeAudit.objects.create(project=factory.project, upgraded_at=timezone.now())


def get_distance_mm(read):
    read.refresh_from_db()
    return read.measurements[read.case.project.protocol.main_measurement]


def test_diff_measurements_ignores_new_keys_rounding_and_notes():
    stored = {"mm": 1.0, "note": None, "objects": [{"position": "within"}], "rulers": []}
    current = {"mm": 1.01, "note": "kind is unknown", "objects": [{"position": None}], "rulers": [], "new": 1}
    assert diff_measurements(stored, current) == {"position": ["within", None]}


def test_page_lists_and_applies_changes_outside_frozen_sets():
    factory = ProjectFactory()
    unchanged, changed, frozen = (factory.create_approved_read(make_marks()) for _ in range(3))
    Image.objects.filter(cases__in=[changed.case, frozen.case]).update(orientation="LH")
    Case.objects.filter(pk=frozen.case_id).update(frozen_in="Spring")
    start_audit(factory)
    enqueue_upgrade_audits()
    run_jobs()

    client, url = create_client(factory.admin), reverse("project-upgrade", args=[factory.project.slug])
    assert url in client.get(reverse("project", args=[factory.project.slug])).text
    response = client.get(url)
    listed = [(finding.case_id, finding.is_frozen) for finding in response.context["page"]]
    assert listed == [(changed.case_id, False), (frozen.case_id, True)]
    assert "from 5 to -5" in response.text
    assert get_distance_mm(changed) == 5

    client.post(url)
    run_jobs()
    assert [get_distance_mm(read) for read in (unchanged, changed, frozen)] == [5, -5, 5]
    assert [finding.case_id for finding in get_open_findings()] == [frozen.case_id]


def test_check_finds_stored_overlay_and_padded_window():
    factory = ProjectFactory()
    stored = [
        build_ramp(),
        add_overlay(build_ramp(), 12),
        np.pad(build_ramp(), 4, constant_values=65535),
        build_ramp(top=65535),
    ]
    stored.append(np.pad(build_ramp(top=511) + 32768, 4))
    cases = [
        factory.create_case(
            GrayscaleImage(pixels, compute_default_window(pixels), ImageMetadata(*pixels.shape))
        )
        for pixels in stored
    ]
    start_audit(factory)
    assert report_upgrade_findings(originals=None, should_apply=False) == 3
    assert report_upgrade_findings(originals=None, should_apply=True) == 0
    images = [Image.objects.get(pk=case.image_id) for case in cases]
    assert [image.held for image in images] == [False, True, False, False, False]
    assert images[2].window == compute_default_window(build_ramp())


def test_originals_supply_magnification_and_view_once(tmp_path, capsys):
    factory = ProjectFactory()
    header = {"SOPInstanceUID": "1.2.3", "StudyInstanceUID": "1.2.4", "ImagerPixelSpacing": [12, 12]}
    (path := tmp_path / "image.dcm").write_bytes(encode_radiograph(**header))
    import_images(project=factory.project, paths=[path], checked=True)
    read = factory.create_approved_read(make_marks(), factory.project.cases.get())
    lateral = [build_dataset(CodeValue="399173006")]
    path.write_bytes(
        encode_radiograph(**header, EstimatedRadiographicMagnificationFactor=1.2, ViewCodeSequence=lateral)
    )

    assert report_upgrade_findings(originals=path, should_apply=False) == 1
    assert "view from none to LL; row_mm from 12 to 10" in capsys.readouterr().out
    assert get_distance_mm(read) == 120
    report_upgrade_findings(originals=path, should_apply=True)
    assert get_distance_mm(read) == 100
    assert report_upgrade_findings(originals=path, should_apply=False) == 0


def test_originals_name_flipped_nifti_and_anamorphic_video(tmp_path):
    factory = ProjectFactory("ivc")
    video = encode_display_video(draw_ellipse(18, 24), codec_ratio=Fraction(4, 3))
    (tmp_path / "clip.mp4").write_bytes(video)
    for index, pixels in enumerate(Video(video, apply_geometry=False).iterate_frames()):
        (tmp_path / f"frame{index}.png").write_bytes(encode_raster(pixels))
    import_images(project=factory.project, paths=sorted(tmp_path.glob("*.png")), checked=True)

    chest = ProjectFactory(slug="chest")
    (path := tmp_path / "image.nii").write_bytes(nibabel.Nifti1Image(build_ramp().T, np.eye(4)).to_bytes())
    import_images(project=chest.project, paths=[path], checked=True)
    path.write_bytes(nibabel.Nifti1Image(build_ramp().T, np.diag([-1, 1, 1, 1])).to_bytes())

    report_upgrade_findings(originals=tmp_path, should_apply=True)
    findings = [(finding.case.project.slug, finding.kind) for finding in get_open_findings()]
    assert findings == [("icu", "geometry"), ("chest", "geometry")]
