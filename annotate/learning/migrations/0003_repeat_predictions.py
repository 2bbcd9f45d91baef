from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

MIN_WARNED_UNCERTAINTY = 0.44
"""Every prediction whose warning was discarded has at least this uncertainty."""


def mark_predictions_outdated(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Queue radiographs for a prediction that checks the orientation and stores its warning."""
    alias = schema_editor.connection.alias
    predictions = (
        apps.get_model("learning", "Prediction")
        .objects.using(alias)
        .filter(
            Q(uncertainty__gte=MIN_WARNED_UNCERTAINTY) | ~Q(case__state__in=("approved", "excluded")),
            read__isnull=False,
            case__image__is_clip=False,
            case__image__is_recording=False,
        )
    )
    # No image has version 0.
    predictions.update(image_version=0)


class Migration(migrations.Migration):
    dependencies = [("learning", "0002_prediction_phantom"), ("images", "0002_recordings")]

    operations = [migrations.RunPython(mark_predictions_outdated, migrations.RunPython.noop)]
