"""Forms that define a phantom from typed values, 3D Slicer points or another project's JSON file."""

import json
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from inference.common.errors import UserError
from inference.imaging.limits import MAX_SIDE
from inference.procedure.io.markups import (
    MAX_BYTES,
    decode_small_file,
    format_number_rows,
    parse_number_rows,
    parse_slicer_points,
)
from inference.procedure.phantom import MAX_POINTS, MAX_VESSELS, Phantom, Vessel, check_affine

DEFAULT_VESSELS = [
    {"name": "Internal jugular vein", "kind": "vein"},
    {"name": "Carotid artery", "kind": "artery"},
]


def _build_number_rows_field(label: str, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 4, "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=60_000, widget=widget)


class NumberRowsForm(forms.Form):
    def parse_rows(self, name: str, width: int) -> list[list[float]]:
        try:
            return parse_number_rows(self.cleaned_data[name], width)
        except UserError as error:
            raise forms.ValidationError(str(error)) from None


class VesselForm(NumberRowsForm):
    name = forms.CharField(max_length=64)
    kind = forms.ChoiceField(choices=[("vein", "Vein"), ("artery", "Artery")], initial="vein")
    radius_mm = forms.FloatField(label="Radius (mm)", min_value=0.5, max_value=50)
    centre_line = _build_number_rows_field(
        "Centre line (mm)", "One point a line, in order along the vessel: x y z."
    )
    points = forms.FileField(
        label="Or points from 3D Slicer", required=False, help_text="A .fcsv or .mrk.json file."
    )

    def clean_centre_line(self) -> list[list[float]]:
        return self.parse_rows("centre_line", 3)

    def clean_points(self) -> list[list[float]]:
        try:
            return (
                parse_slicer_points(file.read(MAX_BYTES + 1)) if (file := self.cleaned_data["points"]) else []
            )
        except UserError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> dict[str, Any]:
        fields = self.cleaned_data
        fields["centre_line"] = line = fields.pop("points", None) or fields.get("centre_line", [])
        if not self.errors and not 2 <= len(line) <= MAX_POINTS:
            self.add_error("centre_line", f"Give 2 to {MAX_POINTS} points, typed or in a file.")
        return fields


VesselForms = forms.formset_factory(
    VesselForm,
    extra=1,
    max_num=MAX_VESSELS,
    absolute_max=MAX_VESSELS,
    can_delete=True,
    can_delete_extra=False,
)


class CalibrationForm(NumberRowsForm):
    columns = forms.IntegerField(
        label="Ultrasound width (pixels)", required=False, min_value=2, max_value=MAX_SIDE
    )
    rows_px = forms.IntegerField(
        label="Ultrasound height (pixels)", required=False, min_value=2, max_value=MAX_SIDE
    )
    image_to_probe = _build_number_rows_field(
        "Probe calibration", "PLUS's ImageToProbe matrix: four rows of four numbers."
    )
    needle_tip_to_needle = _build_number_rows_field("Needle calibration", "Its NeedleTipToNeedle matrix.")

    def _parse_matrix(self, name: str) -> list[list[float]] | None:
        if not (rows := self.parse_rows(name, 4)):
            return None
        try:
            check_affine(rows)
        except ValueError as error:
            raise forms.ValidationError(f"{str(error).capitalize()}.") from None
        return rows

    def clean_image_to_probe(self) -> list[list[float]] | None:
        return self._parse_matrix("image_to_probe")

    def clean_needle_tip_to_needle(self) -> list[list[float]] | None:
        return self._parse_matrix("needle_tip_to_needle")

    def clean(self) -> dict[str, Any]:
        fields = self.cleaned_data
        size = fields.pop("columns", None), fields.pop("rows_px", None)
        if not self.errors and not all(size) and (any(size) or fields["image_to_probe"]):
            self.add_error("rows_px" if size[0] else "columns", "Give both the width and the height.")
        return fields | {"image_size": size if all(size) else None}


class PhantomForms:
    def __init__(self, data: Any, files: Any, phantom: Phantom | None) -> None:
        vessels = DEFAULT_VESSELS
        calibrations: dict[str, object] = {}
        if phantom:
            vessels = [
                vessel.model_dump() | {"centre_line": format_number_rows(vessel.centre_line)}
                for vessel in phantom.vessels
            ]
            calibrations = dict(zip(("columns", "rows_px"), phantom.image_size or (), strict=False))
            calibrations |= {
                name: format_number_rows(getattr(phantom, name))
                for name in ("image_to_probe", "needle_tip_to_needle")
            }
        self.vessels = VesselForms(data, files, initial=vessels, form_kwargs={"label_suffix": ""})
        self.calibrations = CalibrationForm(data, initial=calibrations, label_suffix="")

    def build_phantom(self) -> Phantom | None:
        """Return the phantom, or None if the forms have validation errors."""
        if not all([self.vessels.is_valid(), self.calibrations.is_valid()]):
            return None
        vessel_rows = [form.cleaned_data for form in self.vessels if form.cleaned_data.get("name")]
        vessels = [
            {name: row[name] for name in Vessel.model_fields} for row in vessel_rows if not row.get("DELETE")
        ]
        if not any(vessel["kind"] == "vein" for vessel in vessels):
            raise UserError("A phantom needs a vein.")
        return Phantom.parse({"vessels": vessels, **self.calibrations.cleaned_data})


def parse_phantom_file(file: UploadedFile[bytes]) -> Phantom:
    text = decode_small_file(file.read(MAX_BYTES + 1))
    try:
        content = json.loads(text)
    except ValueError, RecursionError:
        raise UserError("This file is not JSON. Points from 3D Slicer go with their vessel.") from None
    return Phantom.parse(content)
