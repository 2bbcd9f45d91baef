from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

FRONTAL_ORIENTATIONS = ("LF", "RF", "RH", "LH", "HL", "FR", "FL", "HR")


def apply_stored_tags(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Set `orientation` from the stored PatientOrientation. A higher `version` triggers a new prediction."""
    alias = schema_editor.connection.alias
    images = (
        apps.get_model("images", "Image")
        .objects.using(alias)
        .filter(is_clip=False, is_recording=False, frames=1)
    )
    for code in FRONTAL_ORIENTATIONS:
        tagged = images.exclude(modality="US").filter(
            attributes__PatientOrientation__regex=rf"^{code[0]}[A-Z]*[^A-Z]+{code[1]}"
        )
        version = models.F("version") + (0 if code == "LF" else 1)
        tagged.update(orientation=code, orientation_source="header", version=version)


class Migration(migrations.Migration):
    dependencies = [("images", "0002_recordings")]

    operations = [
        migrations.AddField(
            model_name="image",
            name="orientation",
            field=models.CharField(
                default="LF", help_text="An `Orientation` of the stored pixels.", max_length=2
            ),
        ),
        migrations.AddField(
            model_name="image",
            name="orientation_source",
            field=models.CharField(default="assumed", max_length=8),
        ),
        migrations.RunPython(apply_stored_tags, migrations.RunPython.noop),
    ]
