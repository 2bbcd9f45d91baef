"""Acquisition scores and queue order for active learning. This module does not use the database."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from inference.imaging.types import MediaType
from inference.protocols.base import Disagreement, Protocol
from inference.protocols.comparison import KIND_DIFFERENCE_MM
from inference.protocols.measurements import Measurements
from inference.reports.findings import Findings

RANDOM_SELECTION_MESSAGE = "picked at random, to keep the checks unbiased"
MAX_UNCERTAINTY_SCORE_MM = KIND_DIFFERENCE_MM / 2
"""The acquisition score of an uncertainty of 1, on the scale of disagreements with reports."""
TIE_BREAK_MM = 0.01
RANDOM_KEY_SCALE = 2**68
"""Scales a 48-bit random key to less than 1e-6 mm, so that it only breaks ties."""
PATIENT_CAP_OFFSET = -10_000.0
"""Added to the score of a case that exceeds its patient's cap."""
NO_PREDICTION_SCORE = 2 * PATIENT_CAP_OFFSET


class RankedCase(NamedTuple):
    case_id: int
    priority: float
    reason: str
    """The explanation of `priority`, for display."""
    at_random: bool = False


class Candidate(NamedTuple):
    case_id: int
    patient_id: int
    acquisition: Disagreement
    is_preannotated: bool = True


def compute_acquisition_score(
    protocol: Protocol,
    measurements: Measurements,
    uncertainty: float,
    findings: Findings | None,
    no_report_message: str = "no report",
) -> Disagreement:
    """Return the disagreement with `findings` or, if they are not comparable, the scaled `uncertainty`."""
    if findings and (disagreement := protocol.compare_with_report(measurements, findings)):
        return Disagreement(disagreement.score + TIE_BREAK_MM * uncertainty, disagreement.reason)
    clauses = []
    if protocol.media_type is MediaType.RADIOGRAPH:
        clauses.append("the report is unclear" if findings else no_report_message)
    clauses.append(f"model uncertainty {uncertainty:.0%}")
    if warnings := protocol.format_warnings(measurements):
        clauses.append(warnings)
    return Disagreement(MAX_UNCERTAINTY_SCORE_MM * uncertainty, "; ".join(clauses))


def compute_random_key(case_id: int) -> int:
    """Return a 48-bit sort key for random sampling, which depends only on `case_id`."""
    return int.from_bytes(blake2b(case_id.to_bytes(8), digest_size=6).digest())


def order_candidates(
    candidates: Iterable[Candidate], *, random_percent: int, patient_cap: int, pick_counts: Mapping[int, int]
) -> list[RankedCase]:
    """Return `candidates` in queue order, highest priority first.

    `pick_counts` is the number of cases already claimed in this round, by patient id. A priority depends on
    the case's score and not on its position, so adding a case changes few other priorities.
    """
    random_keys = {candidate: compute_random_key(candidate.case_id) for candidate in candidates}
    # Breaking ties by random key leaves a gap below every priority for a randomly selected case.
    scored_candidates = [
        (candidate.acquisition.score - key / RANDOM_KEY_SCALE, candidate)
        for candidate, key in random_keys.items()
    ]
    counts_by_patient = Counter(pick_counts)
    score_order = []
    for score, candidate in sorted(scored_candidates, reverse=True):
        priority, reason = score, candidate.acquisition.reason
        counts_by_patient[candidate.patient_id] += 1
        if counts_by_patient[candidate.patient_id] > patient_cap and candidate.is_preannotated:
            priority += PATIENT_CAP_OFFSET
            reason += "; other films of this patient come first"
        score_order.append(RankedCase(candidate.case_id, priority, reason))
    score_order.sort(key=lambda ranked_case: (-ranked_case.priority, ranked_case.case_id))
    random_order = sorted(random_keys, key=random_keys.__getitem__)
    return list(
        _interleave_random_cases(score_order, random_order, random_percent, sum(pick_counts.values()))
    )


def _interleave_random_cases(
    score_order: Sequence[RankedCase], random_order: Sequence[Candidate], percent: int, start_position: int
) -> Iterator[RankedCase]:
    """Yield every case once, with `percent` of the positions filled from `random_order`.

    Positions count from the start of the round, so that re-ranking never postpones the next random case.
    """
    score_iterator, random_iterator = iter(score_order), iter(random_order)
    emitted_ids = set()
    priority = score_order[0].priority + TIE_BREAK_MM if score_order else 0
    for position in range(start_position, start_position + len(score_order)):
        if (position + 1) * percent // 100 > position * percent // 100:
            candidate = next(item for item in random_iterator if item.case_id not in emitted_ids)
            reason = RANDOM_SELECTION_MESSAGE
            if not candidate.is_preannotated:
                reason += f"; {candidate.acquisition.reason}"
            ranked_case = RankedCase(
                candidate.case_id, math.nextafter(priority, -math.inf), reason, at_random=True
            )
        else:
            ranked_case = next(item for item in score_iterator if item.case_id not in emitted_ids)
        emitted_ids.add(ranked_case.case_id)
        priority = ranked_case.priority
        yield ranked_case
