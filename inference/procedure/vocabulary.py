"""Identifiers and display titles of tools, tasks, transition points and checklist steps."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["video", "tracking"]

NOTHING = "nothing"
"""The name for no tool or no task."""

TOOLS = {
    "anesthetic": "Anesthetic",
    "syringe": "Syringe",
    "guidewire_casing": "Guidewire casing",
    "guidewire": "Guidewire",
    "scalpel": "Scalpel",
    "dilator": "Dilator",
    "catheter": "Catheter",
}
"""The tasks that the video recogniser detects."""
MARKED_TOOLS = TOOLS | {"ultrasound": "Ultrasound probe"}
"""Label files also include the probe, which tracking detects more reliably."""

VIDEO_TASKS = {
    "anesthetic": "Apply anesthetic",
    "insert_needle": "Insert needle",
    "insert_guidewire": "Insert guidewire",
    "scalpel": "Use scalpel",
    "dilator": "Dilate opening",
    "insert_catheter": "Insert catheter",
    "remove_guidewire": "Remove guidewire",
}
TASKS = VIDEO_TASKS | {"cross_section": "Scan cross-section", "long_axis": "Scan long axis"}


@dataclass(frozen=True)
class Transition:
    name: str
    title: str
    source: Source


TRANSITIONS = {
    each.name: each
    for each in (
        Transition("cross_section_1", "Cross-section scan 1", "tracking"),
        Transition("anesthetic_found", "Anesthetic found", "video"),
        Transition("syringe_found", "Syringe found", "video"),
        Transition("needle_in_vessel", "Needle in vessel", "tracking"),
        Transition("syringe_removed", "Syringe removed", "video"),
        Transition("guidewire_casing_found", "Guidewire casing found", "video"),
        Transition("needle_removed", "Needle removed", "tracking"),
        Transition("cross_section_2", "Cross-section scan 2", "tracking"),
        Transition("long_axis", "Long-axis scan", "tracking"),
        Transition("scalpel_found", "Scalpel found", "video"),
        Transition("dilator_found", "Dilator found", "video"),
        Transition("dilator_removed", "Dilator removed", "video"),
        Transition("catheter_found", "Catheter found", "video"),
    )
}
"""Table II of Hisey and others' Central Line Tutor, in the order of the procedure."""

REQUIRED_ORDER = (
    ("syringe_found", "syringe_removed"),
    ("needle_in_vessel", "needle_removed"),
    ("cross_section_1", "cross_section_2"),
    ("dilator_found", "dilator_removed"),
)
"""Pairs of transition points whose second cannot precede the first. A trainee may swap any others."""

GROUPS = {
    "prepare": "Find the vein and numb the skin",
    "access": "Enter the vein",
    "confirm": "Confirm the guidewire",
    "open": "Open the track",
    "place": "Place the catheter",
}


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    """An instruction, used as both a prompt and a checklist entry."""
    group: str
    source: Source
    """The stream from which completion is detected."""
    transition: str | None
    """The transition point that completes the step. If None, the start of `task` does."""
    task: str | None = None
    """The task that contains the step."""
    required: bool = False
    """Whether omitting the step makes the attempt unsafe."""


STEPS = (
    Step(
        "scan_vessels",
        "Scan the vessels in cross-section",
        "prepare",
        "tracking",
        "cross_section_1",
        "cross_section",
    ),
    Step("apply_anesthetic", "Apply local anesthetic", "prepare", "video", "anesthetic_found", "anesthetic"),
    Step(
        "insert_needle",
        "Insert the needle into the vein",
        "access",
        "tracking",
        "needle_in_vessel",
        "insert_needle",
    ),
    Step("remove_syringe", "Remove the syringe from the needle", "access", "video", "syringe_removed"),
    Step(
        "insert_guidewire",
        "Insert the guidewire",
        "access",
        "video",
        "guidewire_casing_found",
        "insert_guidewire",
    ),
    Step("remove_needle", "Remove the needle", "access", "tracking", "needle_removed"),
    Step(
        "scan_guidewire",
        "Scan the guidewire in cross-section",
        "confirm",
        "tracking",
        "cross_section_2",
        "cross_section",
    ),
    Step("scan_long_axis", "Scan the vein in long axis", "confirm", "tracking", "long_axis", "long_axis"),
    Step("cut_skin", "Cut the skin with the scalpel", "open", "video", "scalpel_found", "scalpel"),
    Step("insert_dilator", "Insert the dilator", "open", "video", "dilator_found", "dilator"),
    Step("remove_dilator", "Remove the dilator", "open", "video", "dilator_removed"),
    Step("insert_catheter", "Insert the catheter", "place", "video", "catheter_found", "insert_catheter"),
    Step(
        "remove_guidewire", "Remove the guidewire", "place", "video", None, "remove_guidewire", required=True
    ),
)
"""The steps in order. `syringe_found` starts the third step and completes none."""
