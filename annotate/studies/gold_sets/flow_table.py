"""The inclusion and exclusion counts of a gold set, as in a study's flow diagram."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from annotate.reading.models import Case, Read
from annotate.studies.gold_sets.sampling import get_ineligibility_reason
from annotate.studies.models.gold import GoldMember, GoldSet

APPROVED_AS = {
    Read.Origin.PERSON.value: "A reader's read was approved",
    Read.Origin.IMPORT.value: "An imported read was approved",
    Read.Origin.CONSENSUS.value: "The readers' consensus was approved",
    Read.Origin.CORRECTION.value: "A reviewer's correction was approved",
}


class FlowStep(NamedTuple):
    title: str
    image_count: int
    is_substep: bool = False
    """Whether the row is a subdivision of the preceding step."""


class MemberStatus(NamedTuple):
    member: GoldMember
    status: str
    ready: bool = False
    ineligible: bool = False
    """Whether the member is still included but must be replaced."""


@dataclass(frozen=True)
class FlowTable:
    gold_set: GoldSet
    statuses: list[MemberStatus]

    @property
    def included(self) -> list[MemberStatus]:
        return [entry for entry in self.statuses if not entry.member.left_out]

    @property
    def ready(self) -> int:
        return sum(entry.ready for entry in self.statuses)

    @property
    def ineligible(self) -> int:
        return sum(entry.ineligible for entry in self.statuses)

    @property
    def waiting(self) -> int:
        return len(self.included) - self.ready - self.ineligible

    @property
    def short(self) -> int:
        return self.gold_set.size - len(self.included)

    @property
    def patients(self) -> int:
        return len({entry.member.case.image.subject_id for entry in self.included})

    @property
    def strata(self) -> list[dict[str, object]]:
        included_counts = Counter(entry.member.stratum for entry in self.included)
        return [stratum | {"kept": included_counts[stratum["title"]]} for stratum in self.gold_set.quotas]

    @property
    def steps(self) -> list[FlowStep]:
        gold_set = self.gold_set
        pool = sum(stratum["pool"] for stratum in gold_set.quotas)
        substitute_noun = gold_set.project.protocol.substitute_noun
        kind = substitute_noun("Approved films" if gold_set.approved_only else "Films")
        per_patient = ", one for each patient" if gold_set.one_per_patient else ""
        left_out = Counter(entry.status for entry in self.statuses if entry.member.left_out)
        if erased := gold_set.drawn - len(self.statuses):
            left_out["Its patient was erased"] = erased
        return [
            FlowStep(substitute_noun("Films in the project at the draw"), gold_set.project_films),
            FlowStep(f"{kind} of {gold_set.split} patients{per_patient}", pool),
            FlowStep("Drawn at random", gold_set.size),
            FlowStep("Drawn as replacements", gold_set.drawn - gold_set.size),
            FlowStep("Left out", left_out.total()),
            *(FlowStep(title, count, is_substep=True) for title, count in left_out.most_common()),
            FlowStep("In the set", len(self.included)),
            *(
                FlowStep(title, count, is_substep=True)
                for title, count in Counter(entry.status for entry in self.included).most_common()
            ),
        ]


def build_flow_table(gold_set: GoldSet) -> FlowTable:
    members = gold_set.members.select_related("case__image__subject", "case__gold").defer(
        "case__gold__shapes"
    )
    return FlowTable(
        gold_set, [_get_member_status(gold_set, member) for member in members.order_by("case_id")]
    )


def _get_member_status(gold_set: GoldSet, member: GoldMember) -> MemberStatus:
    case = member.case
    if member.left_out:
        return MemberStatus(member, ": ".join(filter(None, [member.get_left_out_display(), member.detail])))
    if not gold_set.frozen_at and (cause := get_ineligibility_reason(gold_set, case)):
        return MemberStatus(member, f"To be replaced. {cause.label}", ineligible=True)
    if case.gold:
        return MemberStatus(member, APPROVED_AS[case.gold.origin], ready=True)
    return MemberStatus(member, str(Case.State(case.state).label))
