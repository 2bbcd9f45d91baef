import gzip
import json
from io import BytesIO

import numpy as np
import pydicom
import pytest
from django.apps import apps
from PIL import Image as PillowImage
from pydicom.uid import SecondaryCaptureImageStorage

from annotate.accounts.models import AuditEvent
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.models import Link, WaitingRow
from annotate.exchange.privacy.erasure import erase_pending_rows
from annotate.images.delivery.dicom import build_dicom
from annotate.images.models import Image, Report, Subject
from annotate.images.storage.radiographs import compute_pixel_checksum, load_radiograph
from annotate.reading.models import Read
from inference.formats.exporting.registry import WRITERS
from inference.imaging.dicom.files import encode_part10
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.image_files import (
    build_dataset,
    build_ramp,
    build_zip,
    encode_radiograph,
    encode_raster,
)
from tests.support.factories.imports import ImportFixture, format_tube_report
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.uploads import upload_files

MARKER = "Quixelbrandt"
SECRETS = [MARKER, "ACC55501", "MRN77702", "19510307", "20240229", "1.2.3.999.1", "1.2.3.999.2"]


def build_identified_files():
    nested = build_dataset(
        ContentSequence=[build_dataset(ContentSequence=[build_dataset(PersonName=MARKER)])]
    )
    free_text = "PatientName InstitutionName StudyDescription ManufacturerModelName ImageComments StationName"
    source = encode_radiograph(
        preamble=MARKER.encode().ljust(128),
        elements=[
            (0x00090010, "LO", "MAKER"),
            (0x00091001, "LO", MARKER),
            (0x60000022, "LO", MARKER),
            (0x60003000, "OB", MARKER.encode()),
        ],
        **dict.fromkeys(free_text.split(), MARKER),
        **dict.fromkeys(("BodyPartExamined", "ViewPosition", "PatientOrientation"), MARKER.upper()),
        ContentSequence=[nested],
        AccessionNumber="ACC55501",
        PatientID="MRN77702",
        PatientBirthDate="19510307",
        StudyDate="20240229",
        StudyInstanceUID="1.2.3.999.1",
        SOPInstanceUID="1.2.3.999.2",
    )
    exif = PillowImage.Exif()
    exif[0x013B] = MARKER
    text = f"Patient: Jo {MARKER}. For Mr {MARKER} the ET tube ends 3 cm above the carina; told Dr {MARKER}."
    return {
        f"{MARKER}/{MARKER}.dcm": source,
        f"{MARKER}/{MARKER}.zip": build_zip(
            {f"{MARKER}.jpg": encode_raster(build_ramp(top=255), "JPEG", exif=exif, comment=MARKER)}
        ),
        f"{MARKER}/{MARKER}-cut.dcm": source[:-20],
        f"{MARKER}/reports.csv": f"accession,text\nACC55501,{text}\n{MARKER},{text}".encode(),
        f"{MARKER}/metadata.csv": "file,patient,view\n#.jpg,#,#\n#2.jpg,#,".replace("#", MARKER).encode(),
    }


def read_path_and_content(path):
    data = path.read_bytes()
    return str(path).encode() + (gzip.decompress(data) if path.suffix == ".gz" else data)


def find_secrets(data):
    return [secret for secret in SECRETS if secret.lower().encode() in data.lower()]


def dump_all_rows():
    return repr([list(model.objects.values()) for model in apps.get_models()]).encode()


def test_upload_and_exports_store_no_identifiers(factory, import_fixture, settings, caplog):
    client = create_client(factory.admin)
    client.post("/projects/icu/import/", {"keep_link": "on", "keep_whole_reports": "on"})
    _, report = upload_files(client, build_identified_files())
    assert report["job"]["result"]["counts"].items() >= {"added": 2, "reports": 1, "metadata": 1}.items()
    assert find_secrets(json.dumps(report["problems"]).encode()) == [MARKER]
    for case in factory.project.cases.all():
        factory.create_approved_read(
            build_annotations(build_box("tube", 4, 0, 8, 9), build_point("carina", 6, 15)), case
        )
    for name in WRITERS:
        output_directory = settings.DATA_DIR / name
        export_reads(
            selection=select_reads(factory.project),
            format_name=name,
            output_directory=output_directory,
            include_images=True,
        )
        assert any(output_directory.iterdir())
    stored_data = [
        dump_all_rows(),
        caplog.text.encode(),
        *(encode_part10(build_dicom(image)) for image in Image.objects.all()),
    ]
    stored_data += [read_path_and_content(path) for path in settings.DATA_DIR.rglob("*") if path.is_file()]
    assert find_secrets(b" ".join(stored_data)) == []


def test_import_command_stores_no_identifiers(installation, tmp_path):
    import_fixture = ImportFixture(tmp_path / "in", None)
    files = {import_fixture.write_file(name, data): data for name, data in build_identified_files().items()}
    tables = [
        "--reports",
        import_fixture.directory / MARKER / "reports.csv",
        "--metadata",
        import_fixture.directory / MARKER / "metadata.csv",
    ]
    process = installation.run(
        "import", import_fixture.directory, "--project", "icu", "--protocol", "ett", *tables, status=1
    )
    assert "2 films imported" in process.stdout
    assert f"{MARKER}-cut.dcm was not imported" in process.stderr
    assert {path: path.read_bytes() for path in files} == files
    stored_data = [read_path_and_content(path) for path in installation.data.rglob("*") if path.is_file()]
    assert find_secrets(b" ".join(stored_data)) == []
    installation.run("erase", "MRN77702", "--yes")
    assert len(list(installation.data.rglob("*.j2c"))) == 1


@pytest.mark.parametrize("with_image", [True, False])
def test_header_name_is_scrubbed_from_report_even_if_common_word(import_fixture, with_image):
    source = import_fixture.write_dicom("a", PatientName="Long^Carl", AccessionNumber="A1")
    if not with_image:
        import_fixture.run_import(source)
    import_fixture.run_import(
        *[source] * with_image, reports="accession,text\nA1,ET tube of long ends 3 cm above the carina."
    )
    report = import_fixture.get_image("a").report
    assert "long" not in report.text
    assert "3 cm" in " ".join(report.text[span["start"] : span["end"]] for span in report.evidence)


def test_dicom_declares_retained_attributes(import_fixture):
    import_fixture.run_import(
        import_fixture.write_dicom(
            "a", PatientAge="095Y", PatientSex="F", ViewPosition="AP", ManufacturerModelName="DR 9"
        )
    )
    stored_data = pydicom.dcmread(BytesIO(encode_part10(build_dicom(import_fixture.get_image("a")))))
    assert (
        stored_data.PatientAge,
        stored_data.PatientSex,
        stored_data.ViewPosition,
        stored_data.ManufacturerModelName,
    ) == (
        "090Y",
        "F",
        "AP",
        "DR 9",
    )
    assert [code.CodeValue for code in stored_data.DeidentificationMethodCodeSequence] == [
        "113100",
        "113107",
        "113108",
        "113109",
        "113101",
    ]


def test_secondary_capture_is_quarantined_until_scanner_mask_is_confirmed(factory, import_fixture):
    capture = {"SOPClassUID": SecondaryCaptureImageStorage, "Manufacturer": "Acme"}
    import_fixture.run_import(
        import_fixture.write_dicom("a", **capture),
        import_fixture.write_dicom("b", **capture),
        import_fixture.write_dicom("c", BurnedInAnnotation="YES"),
    )
    case, admin = import_fixture.get_image("a").cases.get(), create_client(factory.admin)
    original_pixels = load_radiograph(case.image).pixels
    assert create_client(factory.reader).post("/api/projects/icu/next/").status_code == 204
    assert admin.get(f"/api/cases/{case.pk}/thumbnail/").status_code == 404
    assert admin.post(f"/cases/{case.pk}/text/", {"boxes": "[[0, 0, 99, 4]]"}).status_code == 400
    assert 'name="remember">' in admin.get(f"/cases/{case.pk}/text/").text, "It must be offered unticked"
    admin.post(f"/cases/{case.pk}/text/", {"boxes": "[[2, 0, 10, 4]]", "remember": "on"})
    run_jobs()
    import_fixture.run_import(
        import_fixture.write_dicom("d", **capture),
        import_fixture.write_dicom("e", **capture | {"Manufacturer": "Other"}),
    )
    assert [name for name in "abcde" if import_fixture.get_image(name).held] == ["c", "e"]
    for image in map(import_fixture.get_image, "abd"):
        pixels = load_radiograph(image).pixels
        assert np.count_nonzero(pixels == 0) == np.count_nonzero(pixels[:4, 2:10] == 0) == 32
        assert image.checksum == compute_pixel_checksum(pixels)
    assert np.array_equal(load_radiograph(import_fixture.get_image("a")).pixels[4:], original_pixels[4:])


def test_flag_quarantines_image_and_redaction_survives_reimport(
    factory, import_fixture, settings, django_capture_on_commit_callbacks
):
    import_fixture.run_import(source := import_fixture.write_dicom("a"))
    reader = create_client(factory.reader)
    case_id = reader.post("/api/projects/icu/next/").json()["case"]
    reader.post(f"/api/cases/{case_id}/flag-text/")
    assert reader.get(f"/api/cases/{case_id}/pixels/").status_code == 404
    with django_capture_on_commit_callbacks(execute=True):
        create_client(factory.admin).post(f"/cases/{case_id}/text/", {"boxes": "[[0, 0, 32, 4]]"})
    ImportFixture(import_fixture.directory, ProjectFactory(slug="other").project).run_import(source)
    assert reader.get(f"/api/cases/{case_id}/pixels/").status_code == 200
    assert not load_radiograph(Image.objects.get()).pixels[:4].any()
    assert len(list(settings.MEDIA_ROOT.rglob("*.j2c"))) == 1


def test_find_patient_searches_current_project_only(factory, import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("a", AccessionNumber="A1"))
    other = ProjectFactory(slug="other")
    pseudonym = Subject.objects.get().pseudonym
    assert pseudonym in create_client(factory.admin).post("/projects/icu/patients/", {"name": "a1"}).text
    assert pseudonym not in create_client(other.admin).post("/projects/other/patients/", {"name": "a1"}).text


def test_link_storage_is_opt_in_and_access_is_audited(factory, import_fixture):
    admin = create_client(factory.admin)
    import_fixture.run_import(source := import_fixture.write_dicom("a", AccessionNumber="ACC55501"))
    url = f"/cases/{import_fixture.project.cases.get().pk}/patient/"
    assert admin.post(url).status_code == 400
    admin.post("/projects/icu/import/", {"keep_link": "on"})
    import_fixture.run_import(source)
    assert "ACC55501" in create_client(factory.reviewer).post(url).text
    assert AuditEvent.objects.get(action__contains="link to a patient").user == factory.reviewer
    admin.post("/projects/icu/import/", {})
    assert not Link.objects.exists()


def test_erase_patient_deletes_only_their_data_in_all_projects(
    factory, import_fixture, settings, django_capture_on_commit_callbacks
):
    other = ProjectFactory(slug="other")
    paths = [import_fixture.write_dicom(name, PatientID=patient) for name, patient in ("a1", "b1", "c2")]
    import_fixture.run_import(
        *paths,
        reports=f"file,patient,text\na,1,{format_tube_report(1)}\nc,2,{format_tube_report(2)}\nlater,1,{format_tube_report(3)}",
    )
    ImportFixture(import_fixture.directory, other.project).run_import(paths[0])
    for owner, name in ((factory, "a"), (other, "a"), (factory, "c")):
        owner.create_approved_read(case=import_fixture.get_image(name).cases.get(project=owner.project))
    case = import_fixture.get_image("b").cases.get()
    with django_capture_on_commit_callbacks(execute=True):
        create_client(factory.admin).post(f"/cases/{case.pk}/erase/", {"understood": "on"})
    assert [model.objects.count() for model in (Subject, Image, Report, Read, WaitingRow)] == [1, 1, 1, 1, 0]
    assert import_fixture.get_reported_distance("c") == 20
    assert len(list(settings.MEDIA_ROOT.rglob("*.j2c"))) == 1
    assert AuditEvent.objects.filter(action="erased a patient").count() == 2


def test_erase_pending_rows_deletes_unmatched_reports(import_fixture):
    import_fixture.run_import(
        reports=f"accession,patient,text\nA1,1,{format_tube_report(1)}\nA2,2,{format_tube_report(2)}\nA3,3,{format_tube_report(3)}"
    )
    assert [erase_pending_rows(name=name) for name in ("A1", "2", "4")] == [1, 1, 0]
    assert WaitingRow.objects.get().content["findings"]["ett_carina_mm"] == 30


def test_erase_pending_rows_deletes_reports_linked_by_metadata(import_fixture):
    import_fixture.run_import(
        metadata="file,patient,accession\na.png,1,A1\nb.png,1,A2\nc.png,2,A3",
        reports=f"file,accession,text\n,A1,{format_tube_report(1)}\nb.png,,{format_tube_report(2)}\n,A3,{format_tube_report(3)}",
    )
    assert erase_pending_rows(name="1") == 4
    assert WaitingRow.objects.get(table="reports").content["findings"]["ett_carina_mm"] == 30
