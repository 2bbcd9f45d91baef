"""Extraction of a line's entry site and tip zone from one mention."""

from dataclasses import dataclass, field

from inference.reports.parsing.noun_phrases import ENTRY_VEINS, Mention
from inference.reports.parsing.tokens import AssertionStatus, Term, get_tag_at, has_tag
from inference.reports.vocabulary.tags import Tag

ZONE_MODIFIERS = frozenset({Tag.SIDE, Tag.WORD, Tag.POSITION, Tag.OF, Tag.ASSESSMENT})
INDIRECT_RELATIONS = (Tag.ABOVE, Tag.BELOW, Tag.TOWARD, Tag.NEAR, Tag.VIA, Tag.FROM)
ADJACENT_ZONES = {
    (Tag.ABOVE, "cavoatrial"): "svc",
    (Tag.ABOVE, "right_atrium"): "svc",
    (Tag.BELOW, "cavoatrial"): "right_atrium",
}
VALVE_ZONES = {
    "tricuspid_valve": ("right_atrium", "right_ventricle"),
    "pulmonary_valve": ("right_ventricle", "pulmonary_artery"),
}
"""The zones upstream and downstream of each valve."""
CROSSED_VALVES = {f"across_{valve}": downstream for valve, (_, downstream) in VALVE_ZONES.items()}
UPSTREAM_RELATIONS = (Tag.ABOVE, Tag.AT, Tag.NEAR, Tag.IN, Tag.TO, Tag.FROM, Tag.BESIDE, Tag.ENDS)


@dataclass(slots=True)
class LineLocation:
    side: str | None
    entry: str | None
    tips: list[Term]
    """One tip, or one per line for "both end in the SVC and the atrium"."""
    side_term: Term | None = None
    tip_by_side: dict[str, Term] = field(default_factory=dict)
    """Tips by side, as in "the right ends in the SVC, the left in the atrium"."""


def find_line_location(mention: Mention) -> LineLocation:
    location = LineLocation(mention.side, mention.entry, [])
    terms = _select_line_terms(mention)
    candidates: list[tuple[tuple[bool, ...], Term]] = []
    at_tip = after_tip_cue = False
    current_side = None
    for index, term in enumerate(terms):
        if term.tag in (Tag.TIP, Tag.ENDS):
            at_tip = after_tip_cue = True
        if not term.is_asserted or term.tag not in (Tag.SIDE, Tag.ZONE, Tag.ENTRY):
            continue
        relation = _find_relation(terms, index)
        if term.tag is Tag.SIDE:
            current_side = current_side if get_tag_at(terms, index + 1) is Tag.ZONE else term.value
            if _is_entry_side(terms, index, relation, after_tip_cue) and not location.side:
                location.side, location.side_term = term.value, term
        elif _is_entry(mention, location, terms, index, relation, after_tip_cue):
            location.entry = location.entry or term.value or None
            if get_tag_at(terms, index - 1) is Tag.SIDE and not location.side:
                location.side, location.side_term = terms[index - 1].value, terms[index - 1]
        elif not _is_waypoint(mention, terms, index, relation, after_tip_cue) and (
            tip := _resolve_tip_zone(terms, index, relation)
        ):
            is_direct = relation not in INDIRECT_RELATIONS and term.value not in (
                *VALVE_ZONES,
                *CROSSED_VALVES,
            )
            is_current = term.assertion >= AssertionStatus.CURRENT
            is_now = term.assertion is AssertionStatus.NOW
            candidates.append(((is_current, is_direct, is_now, at_tip), tip))
            at_tip = at_tip and (not is_direct or get_tag_at(terms, index + 1) is Tag.AND)
            if current_side:
                location.tip_by_side[current_side] = tip
    if candidates:
        best_rank = max(rank for rank, _ in candidates)
        has_several_lines = (
            any(term.tag is Tag.RESPECTIVELY for term in terms) or mention.count > 1 or mention.side == "both"
        )
        best_tips = [tip for rank, tip in candidates if rank == best_rank]
        location.tips = [tip for _, tip in candidates] if has_several_lines else best_tips[-1:]
    return location


def _select_line_terms(mention: Mention) -> list[Term]:
    """Return the terms about this line.

    In "PICC and pacemaker leads in the ventricle", the zone applies only to the leads.
    """
    last = mention.list_members[-1] if mention.list_members and not mention.is_implied else mention
    if last is mention or mention.has_tag(Tag.RESPECTIVELY):
        return mention.all_terms
    line_terms = [term for term in mention.all_terms if term.start < last.start]
    has_extravascular_zone = any(term.tag is Tag.ZONE and term.value == "other" for term in last.after)
    is_other_device = last.head.tag is Tag.OTHER_DEVICE and (
        last.head.value != "tube" or has_extravascular_zone
    )
    return line_terms if is_other_device or has_tag(line_terms, Tag.OPEN) else mention.all_terms


def _find_relation(terms: list[Term], index: int) -> Tag | None:
    previous_index = index - 1
    while previous_index > index - 6 and get_tag_at(terms, previous_index) in ZONE_MODIFIERS:
        previous_index -= 1
    return get_tag_at(terms, previous_index)


def _is_entry_side(terms: list[Term], index: int, relation: Tag | None, after_tip_cue: bool) -> bool:
    """Return whether the side at `index` is the entry side: "from the left", "PICC, left-sided"."""
    if get_tag_at(terms, index + 1) in (Tag.ZONE, Tag.ENTRY, Tag.LANDMARK, Tag.MAINSTEM, Tag.OF, Tag.WORD):
        return False
    return relation in (Tag.VIA, Tag.FROM) or (not after_tip_cue and relation not in (Tag.TO, Tag.TOWARD))


def _is_entry(
    mention: Mention,
    location: LineLocation,
    terms: list[Term],
    index: int,
    relation: Tag | None,
    after_tip_cue: bool,
) -> bool:
    term = terms[index]
    if term.tag is Tag.ZONE and term.value not in ENTRY_VEINS:
        return False
    if relation in (Tag.VIA, Tag.FROM):
        return True
    if term.tag is Tag.ENTRY and not term.value:
        return not after_tip_cue or mention.head.value == "port"
    if after_tip_cue and not any(later.tag is Tag.TIP for later in terms[index:]):
        return False
    if term.tag is Tag.ENTRY:
        return not (mention.head.value == "picc" and term.value == "jugular")
    is_displaced = any(earlier.tag in (Tag.MOVE, Tag.ABOVE, Tag.DISPLACED) for earlier in terms[:index])
    return not location.entry and mention.head.value != "picc" and not is_displaced and not mention.is_implied


def _is_waypoint(
    mention: Mention, terms: list[Term], index: int, relation: Tag | None, after_tip_cue: bool
) -> bool:
    """Return whether the line only passes the zone at `index`, as in "runs beside the mediastinum"."""
    if terms[index].value in CROSSED_VALVES:
        continues = mention.head.value == "pa_catheter" or has_tag(terms[index:], Tag.TIP, Tag.ENDS)
        return continues and not after_tip_cue
    is_along = terms[index].value == "other" and any(term.value == "along" for term in terms[:index][-3:])
    return not after_tip_cue and (relation is Tag.BESIDE or is_along)


def _resolve_tip_zone(terms: list[Term], index: int, relation: Tag | None) -> Term | None:
    term = terms[index]
    zone = "other" if term.value in ("arm", "femoral") else term.value
    if zone in CROSSED_VALVES:
        zone = CROSSED_VALVES[zone]
    elif zone in VALVE_ZONES:
        upstream, downstream = VALVE_ZONES[zone]
        if relation is Tag.BELOW:
            zone = downstream
        elif relation in UPSTREAM_RELATIONS:
            zone = upstream
        else:
            zone = ""
    elif relation in (Tag.ABOVE, Tag.BELOW):
        zone = ADJACENT_ZONES.get((relation, zone), "")
    elif relation is Tag.FROM and zone == "cavoatrial":
        zone = "svc"
    elif zone == "svc" and _is_left_sided(terms, index):
        zone = "other"
    return Term(Tag.ZONE, zone, term.start, term.end, assertion=term.assertion) if zone else None


def _is_left_sided(terms: list[Term], index: int) -> bool:
    """Return whether the zone at `index` is left-sided. A persistent left SVC is not a target zone."""
    return get_tag_at(terms, index - 1) is Tag.SIDE and terms[index - 1].value == "left"
