"""The C-STORE receiver. It de-identifies each instance in memory and stores it before it responds."""

import errno
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connection, transaction
from django.db.models import F
from pydicom import Dataset, uid
from pynetdicom import AE, _config, evt

from annotate.accounts.audit import record_audit_event
from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.imports.result import ImportResult
from annotate.exchange.lookup import hash_lookup_name
from annotate.exchange.models import AwaitedStudy, PacsRoute
from annotate.exchange.pacs.config import PacsConfig, get_pacs_config
from annotate.images.models import Image
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.dicom.header import read_text
from inference.imaging.dicom.view_position import read_view
from inference.imaging.sources import Source

logger = logging.getLogger(__name__)
# The library would log identifiers, and the text of errors, which can quote a header.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
_config.LOG_HANDLER_LEVEL = "none"

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
VERIFICATION = "1.2.840.10008.1.1"
STORAGE_SOP_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.SecondaryCaptureImageStorage,
)
# The first supported syntax is negotiated, so lossy syntaxes come last.
_LOSSY_SYNTAXES = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
)
TRANSFER_SYNTAXES = (
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.HTJ2KLossless),
    *(uid.HTJ2KLosslessRPCL, uid.RLELossless, uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian),
    *(uid.ExplicitVRBigEndian, *_LOSSY_SYNTAXES),
)


@contextmanager
def run_receiver(*, unless_running: bool = False) -> Iterator[int | None]:
    """Run the receiver if it is configured, and yield its port. `unless_running` tolerates a port in use."""
    config, server = get_pacs_config(), None
    if config.listen:
        entity = AE(config.ae_title)
        entity.require_called_aet = True
        entity.maximum_pdu_size = 2**20
        entity.add_supported_context(VERIFICATION)
        for sop_class in STORAGE_SOP_CLASSES:
            entity.add_supported_context(sop_class, list(TRANSFER_SYNTAXES))
        address = (config.listen.host, config.listen.port)
        handlers = [(evt.EVT_REQUESTED, partial(_check_sender, config)), (evt.EVT_C_STORE, _handle_store)]
        try:
            server = entity.start_server(address, block=False, evt_handlers=handlers)  # type: ignore[arg-type]
        except OSError as error:
            if not (unless_running and error.errno == errno.EADDRINUSE):
                raise UserError(
                    f"The receiver cannot use port {config.listen.port}: {error.strerror}."
                ) from None
    try:
        yield server.server_address[1] if server else None
    finally:
        if server:
            server.shutdown()


def _check_sender(config: PacsConfig, event: evt.Event) -> None:
    """Reject the association unless its address is listed with its AE title, which is unauthenticated."""
    association = event.assoc
    sender = association.requestor.primitive.calling_ae_title.strip(), association.requestor.address  # type: ignore[union-attr]
    if sender not in [(peer.ae_title, peer.host) for peer in config.senders]:
        logger.warning("Refused a DICOM association from %r at %s, which is not a listed sender.", *sender)
        association.acse.send_reject(0x01, 0x01, 0x03)
        association.kill()


def _handle_store(event: evt.Event) -> int:
    try:
        return receive_instance(header=event.dataset, data=event.encoded_dataset())
    except Exception as error:
        logger.error("Storing a C-STORE instance failed with %s", type(error).__name__)
        return OUT_OF_RESOURCES
    finally:
        connection.close()


def receive_instance(*, header: Dataset, data: bytes) -> int:
    """Import `data` into each project that awaits its study or has a route. Return the DICOM status."""
    if Image.objects.filter(instance_uid=read_text(header, "SOPInstanceUID")).exists():
        return SUCCESS  # An instance that this server sent was forwarded back.
    awaited_studies = list(
        AwaitedStudy.objects.filter(digest=hash_lookup_name("study", read_text(header, "StudyInstanceUID")))
    )
    keywords_by_field = {"modality": "Modality", "body_part": "BodyPartExamined"}
    route_filter = {
        f"{field}__in": ("", read_text(header, keyword).upper())
        for field, keyword in keywords_by_field.items()
    }
    route_filter["view__in"] = ("", read_view(header))
    # A study that one project requested is not routed to other projects.
    routes = [] if awaited_studies else list(PacsRoute.objects.filter(**route_filter))
    if not awaited_studies and not PacsRoute.objects.exists():
        logger.warning("A film was turned away: no project has a rule for arrivals.")
        return OUT_OF_RESOURCES
    status = SUCCESS
    project_ids = [study.project_id for study in awaited_studies] + [route.project_id for route in routes]
    for project in Project.objects.filter(pk__in=project_ids):
        source = Source(read_text(header, "SOPInstanceUID"), partial(bytes, data))
        submitted_at = min(
            (row.submitted_at for row in awaited_studies if row.project_id == project.pk), default=None
        )
        result = import_images(
            project=project, sources=[source], submitted_at=submitted_at, text_check_timeout_s=0
        )
        _record_receipt(project, result, awaited_studies, routes)
        if result.failed:
            status = CANNOT_UNDERSTAND
    return status


@transaction.atomic
def _record_receipt(
    project: Project, result: ImportResult, awaited_studies: list[AwaitedStudy], routes: list[PacsRoute]
) -> None:
    causes = [issue.cause for issue in result.problems]
    for row in AwaitedStudy.objects.select_for_update().filter(
        project=project, pk__in=[study.pk for study in awaited_studies]
    ):
        row.counts, row.causes = Counter(row.counts) + result.counts, row.causes + causes
        row.save()
    if routes:
        matched = PacsRoute.objects.filter(project=project, pk__in=[route.pk for route in routes])
        matched.update(received=F("received") + result.added_count)
        record_audit_event(
            "received a film",
            user=None,
            project_id=project.pk,
            detail=(causes or result.format_summary())[0],
        )
