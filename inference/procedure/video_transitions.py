"""Derivation of transition points from recognised tasks and tools."""

import math
from collections.abc import Sequence

from inference.procedure.timeline import Interval

STARTS = {
    "anesthetic": "anesthetic_found",
    "insert_needle": "syringe_found",
    "insert_guidewire": "guidewire_casing_found",
    "scalpel": "scalpel_found",
    "dilator": "dilator_found",
    "insert_catheter": "catheter_found",
}
"""The transition point at the start of each task."""
ENDS = {"insert_needle": "syringe_removed", "dilator": "dilator_removed"}
TASK_BY_TOOL = {
    "anesthetic": "anesthetic",
    "syringe": "insert_needle",
    "guidewire_casing": "insert_guidewire",
    "scalpel": "scalpel",
    "dilator": "dilator",
    "catheter": "insert_catheter",
}
"""The guidewire is absent because it is handled during several tasks."""
TOOL_BY_TASK = {task: tool for tool, task in TASK_BY_TOOL.items()} | {"remove_guidewire": "guidewire"}


def find_task_transitions(tasks: Sequence[Interval], last_frame_s: float = math.inf) -> dict[str, float]:
    """Return the first time of each transition. A task that lasts past `last_frame_s` has no end point."""
    points: dict[str, float] = {}
    for name, start_s, end_s in sorted(tasks, key=lambda task: task.start_s):
        if name in STARTS:
            points.setdefault(STARTS[name], start_s)
        if name in ENDS and end_s <= last_frame_s:
            points.setdefault(ENDS[name], end_s)
    return points


def find_tool_transitions(tools: Sequence[Interval], last_frame_s: float = math.inf) -> dict[str, float]:
    """Return the transitions implied by `tools` alone, which is the baseline without the LSTMs."""
    tasks = [tool._replace(name=TASK_BY_TOOL[tool.name]) for tool in tools if tool.name in TASK_BY_TOOL]
    return find_task_transitions(tasks, last_frame_s)
