"""Creation of the demo: a project for each protocol with cases in every state, and a user for each role."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from django.db import transaction
from django.utils.crypto import salted_hmac

from annotate.accounts.models import User
from annotate.accounts.services import create_user
from annotate.common.locks import storage_write_lock
from annotate.images.models import Split
from annotate.images.storage.clips import store_clip
from annotate.images.storage.radiographs import store_radiograph, write_pixels
from annotate.images.storage.recordings import store_recording
from annotate.projects.models import Project, Role
from annotate.projects.services import create_project, set_phantom, set_role
from annotate.reading.annotation import drafts
from annotate.reading.annotation.queue import start_draft
from annotate.reading.cases import add_cases, lock_case
from annotate.reading.models import Case, Read
from annotate.reading.review import services
from fixtures.demo_clips import build_demo_clip
from fixtures.demo_radiographs import DemoRadiograph, add_reader_noise, build_demo_radiograph, load_background
from fixtures.demo_recordings import build_demo_recording
from inference.imaging.types import MediaType
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.protocols import get_protocol
from inference.shapes.shape import AnnotationSet

PROTOCOLS = ("ett", "picc", "cvc", "ivc", "procedure")
State = Case.State
# Each case's split, state and reader count. Enough cases are approved to retrain and evaluate.
PLAN = (
    [(Split.TRAIN, State.APPROVED, 1)] * 10
    + [(Split.VALIDATION, State.APPROVED, 2)] * 5
    + [(Split.TEST, State.APPROVED, 1)] * 2
    + [
        (Split.TRAIN, State.IN_REVIEW, 2),
        (Split.TRAIN, State.IN_REVIEW, 1),
        (Split.TRAIN, State.IN_REVIEW, 1),
    ]
    + [(Split.TRAIN, State.RETURNED, 1)]
    + [(Split.TRAIN, State.TO_READ, 1)] * 7
)
CLIP_PLAN = (
    [(Split.TRAIN, State.APPROVED, 1)] * 10
    + [(Split.VALIDATION, State.APPROVED, 1), (Split.TRAIN, State.IN_REVIEW, 1)]
    + [(Split.TRAIN, State.RETURNED, 1), (Split.TRAIN, State.TO_READ, 1)]
)


def derive_demo_password(name: str) -> str:
    """Return a password derived from the secret key, so that each start can print it without storing it."""
    return salted_hmac("demo password", name, algorithm="sha256").hexdigest()[:16]


def seed_demo() -> list[User]:
    """Create any missing demo projects and users, and return the users."""
    users_by_role = {role: _get_or_create_demo_user(role) for role in Role}
    for protocol in PROTOCOLS:
        if not Project.objects.filter(slug=f"demo-{protocol}").exists():
            _seed_project(protocol, users_by_role)
    return list(users_by_role.values())


def _get_or_create_demo_user(role: Role) -> User:
    name = f"demo-{role.label.lower()}"
    if user := User.objects.filter(username=name).first():
        return user
    user = create_user(name=name)
    user.set_password(derive_demo_password(name))
    user.save()
    return user


@storage_write_lock()
@transaction.atomic
def _seed_project(protocol: str, users_by_role: dict[Role, User]) -> None:
    name = f"Demo: {get_protocol(protocol).title}"
    project = create_project(slug=f"demo-{protocol}", protocol=protocol, name=name, demo=True)
    for role in project.roles:
        set_role(project=project, user=users_by_role[role], role=role)
    case_builders = {
        MediaType.RADIOGRAPH: _add_radiographs,
        MediaType.CLIP: _add_clips,
        MediaType.RECORDING: _add_recordings,
    }
    case_builders[project.protocol.media_type](project, users_by_role)


def _add_recordings(project: Project, users_by_role: dict[Role, User]) -> None:
    set_phantom(project=project, phantom=SIMULATED_PHANTOM)
    for index, (split, state, _) in enumerate(CLIP_PLAN):
        recording = build_demo_recording(index, finished=state == State.APPROVED)
        image = store_recording(recording, trainee=f"Simulated trainee {index}", simulated=True, split=split)
        [case] = add_cases(project=project, images=[image])
        if state != State.TO_READ:
            _review_read(
                _submit_read(case, recording.labels.to_annotations(), users_by_role[Role.READER]),
                state,
                users_by_role,
                "the dilator",
            )


def _add_clips(project: Project, users_by_role: dict[Role, User]) -> None:
    for index, (split, state, _) in enumerate(CLIP_PLAN):
        clip, annotations = build_demo_clip(index, finished=state == State.APPROVED)
        image = store_clip(clip.to_clip(), patient=f"Simulated clip {index}", simulated=True, split=split)
        [case] = add_cases(project=project, images=[image])
        if state != State.TO_READ:
            _review_read(
                _submit_read(case, annotations, users_by_role[Role.READER]),
                state,
                users_by_role,
                "the far wall",
            )


def _add_radiographs(project: Project, users_by_role: dict[Role, User]) -> None:
    protocol = project.protocol_name
    load_background()

    def build_and_store(index: int) -> tuple[DemoRadiograph, str]:
        demo = build_demo_radiograph(protocol, index)
        return demo, write_pixels(demo.film.pixels)

    with ThreadPoolExecutor(2) as pool:
        radiographs = pool.map(build_and_store, range(len(PLAN)))
        for index, ((demo, file_name), (split, state, reader_count)) in enumerate(
            zip(radiographs, PLAN, strict=True)
        ):
            patient = f"Simulated {protocol} {index}"
            image = store_radiograph(
                demo.film,
                patient=patient,
                report_text=demo.report,
                simulated=True,
                split=split,
                file_name=file_name,
            )
            [case] = add_cases(project=project, images=[image])
            Case.objects.filter(pk=case.pk).update(readers_wanted=reader_count)
            if state == State.TO_READ:
                continue
            first_read, *_ = [
                _submit_read(case, demo.marks, users_by_role[role])
                for role in (Role.READER, Role.ADMIN)[:reader_count]
            ]
            _review_read(first_read, state, users_by_role, "the tip")


def _review_read(read: Read, state: str, users_by_role: dict[Role, User], comment_subject: str) -> None:
    reviewer = users_by_role[Role.REVIEWER]
    if state == State.APPROVED:
        services.approve_read(read=read, reviewer=reviewer)
    elif state == State.RETURNED:
        services.return_read(read=read, reviewer=reviewer, comment=f"Please look at {comment_subject} again.")


def _submit_read(case: Case, truth: AnnotationSet, user: User) -> Read:
    draft = start_draft(case=lock_case(case.pk), user=user)
    annotations = (
        truth
        if case.image.media_type is MediaType.CLIP
        else add_reader_noise(truth, np.random.default_rng(draft.pk))
    )
    drafts.save_draft(read=draft, user=user, revision=0, annotations=annotations)
    return drafts.submit_draft(read=draft, user=user)
