from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image, QuarantineReason
from annotate.reading.annotation.drafts import submit_draft
from annotate.reading.annotation.imported_reads import import_read, save_suggestion
from annotate.reading.annotation.measurements import set_calibration
from annotate.reading.models import Case, Read
from annotate.reading.review.proposals import start_correction
from annotate.reading.review.services import approve_read, exclude_case
from annotate.studies.gold_sets.flow_table import build_flow_table
from annotate.studies.gold_sets.freezing import freeze_gold_set
from annotate.studies.gold_sets.sampling import (
    discard_gold_set,
    replace_ineligible_members,
    sample_gold_set,
    shuffle_candidates,
)
from annotate.studies.gold_sets.selectors import find_frozen_set, format_erasure_note, iterate_frozen_samples
from annotate.studies.gold_sets.strata import allocate_quotas
from inference.common.errors import UserError
from tests.support.factories.annotations import build_annotations, build_box
from tests.support.factories.projects import build_radiograph, create_client
from tests.support.factories.reviews import build_tube_annotations, create_case_with_reads, post_api

REPORT = "ET tube 4 cm above the carina."


def create_cases(factory, count, split="test", **options):
    return [factory.create_case(split=split, **options) for _ in range(count)]


def sample_set(factory, size, name="Set", **options):
    return sample_gold_set(project=factory.project, user=factory.admin, name=name, size=size, **options)


def get_member_cases(gold_set):
    return [member.case for member in gold_set.members.filter(left_out="").order_by("case_id")]


def create_frozen_set(factory, size, **options):
    gold_set = sample_set(factory, size, **options)
    for case in get_member_cases(gold_set):
        if not case.gold:
            factory.create_approved_read(build_tube_annotations(50), case)
    return freeze_gold_set(gold_set=gold_set, user=factory.admin)


def get_flow_counts(gold_set):
    gold_set.refresh_from_db()
    return {step.title: step.image_count for step in build_flow_table(gold_set).steps}


def test_images_awaiting_the_text_check_are_sampled_but_not_frozen(factory):
    cases = create_cases(factory, 2)
    Image.objects.update(held=True, hold_reason=QuarantineReason.PENDING)
    gold_set = sample_set(factory, 2)
    assert get_member_cases(gold_set) == cases
    for case in get_member_cases(gold_set):
        factory.create_approved_read(build_tube_annotations(50), case)
    with pytest.raises(UserError, match="queued for the text check"):
        freeze_gold_set(gold_set=gold_set, user=factory.admin)
    Image.objects.update(held=False, hold_reason="")
    assert freeze_gold_set(gold_set=gold_set, user=factory.admin).frozen_size == 2


def test_sampling_uses_only_selected_split(factory):
    create_cases(factory, 3, "train"), create_cases(factory, 3, "validation")
    held_out = create_cases(factory, 3)
    assert get_member_cases(sample_set(factory, 3)) == held_out
    with pytest.raises(UserError, match="number 3, not 4"):
        sample_set(factory, 4, "More")
    with pytest.raises(UserError, match="never from training"):
        sample_set(factory, 1, "Leaky", split="train")
    with pytest.raises(UserError, match="already a gold set"):
        sample_set(factory, 1)


def test_sampling_depends_on_seed_only(factory):
    cases = create_cases(factory, 12)
    first = get_member_cases(sample_set(factory, 4, "First", seed=1))
    Case.objects.filter(pk__in=[case.pk for case in cases if case not in first]).update(
        priority=99, disagreement=99
    )
    assert get_member_cases(sample_set(factory, 4, "Again", seed=1)) == first
    assert (
        len({tuple(get_member_cases(sample_set(factory, 4, str(seed), seed=seed))) for seed in range(5)}) > 1
    )


def test_one_per_patient_sampling_is_uniform_over_patients(factory):
    busy = create_cases(factory, 9, patient="busy")[0].image.subject_id
    create_cases(factory, 1)
    gold_set = sample_set(factory, 2, one_per_patient=True)
    assert len({case.image.subject_id for case in get_member_cases(gold_set)}) == 2
    firsts = Counter(shuffle_candidates(gold_set)[0].subject_id for gold_set.seed in range(200))
    assert 70 < firsts[busy] < 130


@pytest.mark.parametrize(("equal", "expected"), [(False, {"AP": 3, "PA": 1}), (True, {"AP": 2, "PA": 2})])
def test_stratified_sampling_meets_quotas(factory, equal, expected):
    for view in ["AP"] * 9 + ["PA"] * 3:
        factory.create_case(build_radiograph(view=view), split="test")
    gold_set = sample_set(factory, 4, strata=["view"], equal_strata=equal)
    assert Counter(case.image.view for case in get_member_cases(gold_set)) == expected


@given(
    st.integers(1, 60),
    st.dictionaries(st.sampled_from("abcd"), st.integers(1, 20), min_size=1),
    st.booleans(),
)
def test_allocate_quotas_sums_to_size_within_pools(size, pools, equal):
    quotas = allocate_quotas(size, pools, equal=equal)
    assert sum(quotas.values()) == min(size, sum(pools.values()))
    assert all(quotas[name] <= pools[name] for name in pools)


def test_sampled_cases_are_prioritised_and_blind(factory):
    urgent = factory.create_case(split="train")
    Case.objects.filter(pk=urgent.pk).update(priority=99)
    (case,) = create_cases(factory, 1, report_text=REPORT)
    save_suggestion(case=case, annotations=build_tube_annotations(55), provenance="model 1")
    Case.objects.filter(pk=case.pk).update(reason="model 48 mm, report 40 mm")
    gold_set = sample_set(factory, 1, readers=2)
    draft = post_api(factory.reader, "projects/icu/next").json()
    assert (draft["case"], draft["shapes"], draft["report"], draft["reason"]) == (case.pk, [], None, "")
    discard_gold_set(gold_set=gold_set, user=factory.admin)
    assert factory.create_draft(case, factory.admin).model_shown


def test_sampling_sets_reader_count_on_unapproved_cases(factory):
    _, pending_case, approved = create_cases(factory, 3)
    (
        factory.create_submitted_read(build_tube_annotations(50), pending_case),
        factory.create_approved_read(build_tube_annotations(50), approved),
    )
    drawn = get_member_cases(sample_set(factory, 3, readers=3))
    assert [(case.state, case.readers_wanted, case.wants_reader) for case in drawn] == [
        ("to_read", 3, True),
        ("to_read", 3, True),
        ("approved", 1, False),
    ]


def test_ineligible_members_are_replaced_and_counted(factory):
    aided, reported = factory.create_case(split="test"), factory.create_case(split="test", report_text=REPORT)
    save_suggestion(case=aided, annotations=build_tube_annotations(55), provenance="model 1")
    (
        factory.create_approved_read(build_tube_annotations(50), aided),
        factory.create_approved_read(build_tube_annotations(50), reported),
    )
    create_cases(factory, 4)
    gold_set = sample_set(factory, 3, seed=0)
    assert not {aided, reported} & set(get_member_cases(gold_set))
    for _ in range(2):
        exclude_case(case=get_member_cases(gold_set)[0], reviewer=factory.reviewer, reason="Not a chest film")
        with pytest.raises(UserError, match="ineligible"):
            freeze_gold_set(gold_set=gold_set, user=factory.admin)
        replace_ineligible_members(gold_set=gold_set, user=factory.admin)
    assert get_flow_counts(gold_set) == {
        "Films in the project at the draw": 6,
        "Films of test patients": 6,
        "Drawn at random": 3,
        "Drawn as replacements": 3,
        "Left out": 4,
        "Excluded by a reviewer: Not a chest film": 2,
        "Its approved read was made with the model in sight": 1,
        "Its approved read was made with the report in sight": 1,
        "In the set": 2,
        "To read": 2,
    }


def test_aided_reads_are_eligible_only_on_request(factory):
    factory.create_approved_read(
        build_tube_annotations(50), factory.create_case(split="test", report_text=REPORT)
    )
    assert get_member_cases(sample_set(factory, 1)) == []
    (sample,) = iterate_frozen_samples(create_frozen_set(factory, 1, name="Aided", blind_only=False))
    assert (sample.read.report_shown, sample.blind_reads) == (True, [])


@pytest.mark.parametrize("page", ["/cases/{pk}/findings/", "/api/cases/{pk}/findings/"])
def test_earlier_report_view_marks_only_that_users_read_aided(factory, page):
    case = factory.create_case(split="test", report_text=REPORT)
    assert create_client(factory.reader).get(page.format(pk=case.pk)).status_code == 200
    gold_set = sample_set(factory, 1, readers=2)
    aided, blind = (
        factory.create_submitted_read(build_tube_annotations(50), case, by)
        for by in (factory.reader, factory.create_member())
    )
    assert [Read.objects.get(pk=item.pk).report_shown for item in (aided, blind)] == [True, False]
    approve_read(read=aided, reviewer=factory.reviewer)
    with pytest.raises(UserError, match="ineligible"):
        freeze_gold_set(gold_set=gold_set, user=factory.admin)


def test_report_view_in_review_marks_correction_aided(factory):
    case = factory.create_case(split="test", report_text=REPORT)
    read = import_read(
        case=case, annotations=build_tube_annotations(50), import_status="unreviewed", provenance="outside"
    )
    assert create_client(factory.reviewer).post(f"/api/cases/{case.pk}/review/").json()["report"]
    assert get_member_cases(sample_set(factory, 1)) == [case]
    factory.create_submitted_read(build_tube_annotations(50), case)
    draft = start_correction(read=read, reviewer=factory.reviewer)
    assert not draft.report_shown
    assert submit_draft(read=draft, user=factory.reviewer, revision=draft.revision).report_shown


def test_imported_read_with_model_shapes_is_not_blind(factory):
    outside = build_annotations(build_box("tube", 70, 0, 90, 50) | {"source": "model"})
    import_read(
        case=factory.create_case(split="test"),
        annotations=outside,
        import_status="approved",
        provenance="outside",
    )
    assert get_member_cases(sample_set(factory, 1)) == []


def test_disagreement_does_not_make_member_ineligible(factory):
    create_cases(factory, 3)
    gold_set = sample_set(factory, 1)
    case, reads = create_case_with_reads(factory, 10, 130, case=get_member_cases(gold_set)[0])
    assert replace_ineligible_members(gold_set=gold_set, user=factory.admin) == 0
    with pytest.raises(UserError, match="no approved read yet"):
        freeze_gold_set(gold_set=gold_set, user=factory.admin)
    approve_read(read=reads[1], reviewer=factory.reviewer)
    freeze_gold_set(gold_set=gold_set, user=factory.admin)
    (sample,) = iterate_frozen_samples(find_frozen_set(factory.project, "Set"))
    assert (sample.case, sample.read, sample.blind_reads) == (case, reads[1], reads)


def test_frozen_set_preserves_reads_and_calibration(factory):
    (case,) = create_cases(factory, 1)
    gold_set = create_frozen_set(factory, 1)
    assert "“Set” was frozen" in post_api(factory.reviewer, f"cases/{case.pk}/withdraw").json()["detail"]
    for change in (replace_ineligible_members, discard_gold_set, freeze_gold_set):
        with pytest.raises(UserError, match="frozen"):
            change(gold_set=gold_set, user=factory.admin)
    assert create_frozen_set(factory, 1, name="Same").checksum == gold_set.checksum
    set_calibration(case=case, user=factory.reviewer, endpoints=((0, 0), (100, 0)), length_mm=100)
    (sample,) = iterate_frozen_samples(gold_set)
    assert factory.project.protocol.measure(sample.read.annotations, sample.metadata)["ett_carina_mm"] == 50
    assert create_frozen_set(factory, 1, name="Rescaled").checksum != gold_set.checksum


def test_frozen_set_records_self_approval(factory):
    factory.project.one_person = True
    factory.project.save()
    factory.create_approved_read(
        build_tube_annotations(50), factory.create_case(split="test"), author=factory.reviewer
    )
    assert create_frozen_set(factory, 1).one_person


def test_erasure_removes_members_and_adds_caveat(factory):
    erased, *retained = create_cases(factory, 3)
    gold_set = create_frozen_set(factory, 3)
    assert (format_erasure_note(gold_set), gold_set.one_person) == ("", False)
    erase_subject(subject=erased.image.subject, user=factory.admin)
    assert [sample.case for sample in iterate_frozen_samples(gold_set)] == retained
    assert get_flow_counts(gold_set)["Its patient was erased"] == 1
    page = create_client(factory.reviewer).get(f"/projects/icu/gold/{gold_set.pk}/").content.decode()
    assert "1 of its 3 films was erased after it was frozen." in page


def test_sampling_form_shows_errors_and_flow_table_escapes_reasons(factory):
    (case,) = create_cases(factory, 1)
    client, fields = create_client(factory.admin), {"name": "<b>Set</b>", "split": "test", "readers": 1}
    assert b"Ask for fewer" in client.post("/projects/icu/gold/draw/", fields | {"size": 2}).content
    exclude_case(case=case, reviewer=factory.reviewer, reason="=1+1")
    page = client.post("/projects/icu/gold/draw/", fields | {"size": 1}).url
    assert b"<b>" not in client.get(page).content
    assert b"Left out,Excluded by a reviewer: =1+1,1" in b"".join(
        client.get(f"{page}flow.csv").streaming_content
    )
