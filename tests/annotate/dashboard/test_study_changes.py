"""Changes to a running study must not strand cases or unblind admins who also read."""

import pytest
from django.urls import reverse

from annotate.accounts.models import AuditEvent
from annotate.dashboard import services as managing
from annotate.projects.models import Role
from annotate.reading.annotation import drafts
from annotate.reading.annotation.queue import claim_next_read, get_open_drafts, release_leases
from annotate.reading.blinding import unblind_case
from annotate.reading.models import Case, Read
from annotate.reading.review import services
from annotate.studies.gold_sets.sampling import sample_gold_set
from tests.support.factories.learning import build_tube_annotations as model_tube
from tests.support.factories.learning import create_predicted_case, format_tube_report, request_as_admin
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.reviews import (
    build_tube_annotations,
    create_case_with_reads,
    post_api,
    request_next_review,
)


def assign_case(factory, case, assignee):
    return managing.assign_cases(
        case_ids=[case.pk], project=factory.project, assignee=assignee, actor=factory.admin
    )


def test_reviewer_with_untouched_draft_can_review_case(factory):
    case = factory.create_draft(author=factory.reviewer).case
    release_leases(Read.objects.all())
    read = factory.create_submitted_read(build_tube_annotations(100), case)
    assert not get_open_drafts(factory.project, factory.reviewer).exists()
    assert [item["id"] for item in request_next_review(factory).json()["reads"]] == [read.pk]


def test_draft_cannot_be_submitted_after_unblinding(factory):
    draft = factory.create_draft(author=factory.admin)
    drafts.save_draft(read=draft, user=factory.admin, revision=0, annotations=build_tube_annotations(60))
    release_leases(Read.objects.all())
    gold = factory.create_approved_read(build_tube_annotations(100), draft.case)
    assert create_client(factory.admin).get(f"/api/reads/{gold.pk}/").status_code == 200
    services.withdraw_decision(case=gold.case, reviewer=factory.reviewer)
    assert post_api(factory.admin, f"reads/{draft.pk}/submit").status_code == 409
    assert Read.objects.get(pk=draft.pk).shapes


def test_export_download_recuses_user_from_cases(factory):
    case = factory.create_approved_read(build_tube_annotations(100)).case
    request_as_admin(factory, "export", post={"format_name": "json", "which": "approved"})
    run_jobs()
    job, _ = request_as_admin(factory, "export").context["exports"][0]
    assert create_client(factory.admin).get(reverse("export-download", args=[job.pk])).getvalue()
    factory.create_member()
    services.withdraw_decision(case=case, reviewer=factory.reviewer)
    services.add_reader(case=case, reviewer=factory.reviewer)
    assert claim_next_read(project=factory.project, user=factory.admin) is None


def test_assignment_skips_users_who_cannot_read_case(db):
    factory = ProjectFactory(readers=2)
    case = factory.create_submitted_read().case
    assert assign_case(factory, case, factory.reader) == 0
    assert assign_case(factory, case, factory.reviewer) == 1
    unblind_case(case=case, user=factory.reviewer)
    assert assign_case(factory, case, factory.reviewer) == 0
    assert claim_next_read(project=factory.project, user=factory.admin).case == case


def test_assignment_reopens_skipped_draft(factory):
    draft = factory.create_draft()
    drafts.skip_draft(read=draft, user=factory.reader)
    assert claim_next_read(project=factory.project, user=factory.reader) is None
    assert assign_case(factory, draft.case, factory.reader) == 1
    assert claim_next_read(project=factory.project, user=factory.reader) == draft


def test_reader_count_change_preserves_gold_set_and_extra_readers(factory):
    drawn, training_case = factory.create_case(split="test"), factory.create_case(split="train")
    sample_gold_set(project=factory.project, user=factory.admin, name="Final", size=1, readers=3)
    reread, _ = create_case_with_reads(factory, 90, 100, case=factory.create_case(split="train"))
    services.add_reader(case=reread, reviewer=factory.reviewer)
    managing.change_settings(project=factory.project, actor=factory.admin, readers_per_case=2)
    run_jobs()
    reader_counts = dict(Case.objects.values_list("pk", "readers_wanted"))
    assert reader_counts == {drawn.pk: 3, training_case.pk: 2, reread.pk: 3}


def test_audit_log_omits_review_comments(factory):
    services.return_read(
        read=factory.create_submitted_read(), reviewer=factory.reviewer, comment="The tip is at T3"
    )
    assert AuditEvent.objects.get(action="returned a read").detail == ""


@pytest.mark.parametrize("hidden", ["show_model", "show_report"])
def test_blind_project_hides_model_and_report_from_admins(db, hidden):
    factory = ProjectFactory(**{hidden: False})
    case = create_predicted_case(factory, model_tube(18), format_tube_report(55))
    Case.objects.update(reason="model 18 mm, report 55 mm")

    def told():
        pages = request_as_admin(factory, "queue").text + request_as_admin(factory, "worklist").text
        return "55 mm" in pages, create_client(factory.admin).get(
            f"/api/cases/{case.pk}/sentence/"
        ).status_code

    assert told() == (False, 400)
    factory.create_approved_read(model_tube(50), case, factory.create_member(Role.READER))
    assert told() == (True, 200)
