from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CODES_BY_MESSAGE = {
    "it is a lateral view": "lateral_view",
    "it is not a chest film": "not_chest",
    "it is too small to be a chest film": "too_small",
    "there is no model for the video yet, and it has no tracking": "no_model_no_tracking",
    "there is no model for the video yet, and its tracking needs a phantom": "no_model_no_phantom",
    "there is no model for the video yet, and its tracking shows no step": "no_model_no_steps",
    "it has no webcam video, and it has no tracking": "no_video_no_tracking",
    "it has no webcam video, and its tracking needs a phantom": "no_video_no_phantom",
    "it has no webcam video, and its tracking shows no step": "no_video_no_steps",
    "its stored film cannot be read": "unreadable_image",
    "its stored recording cannot be read": "unreadable_recording",
    "the model failed on it": "model_error",
    "the worker stopped while it looked at this film": "worker_stopped",
    "a model learned from the patient": "seen_in_training",
    "hidden because it may show a name": "quarantined",
}


def convert_messages_to_codes(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Set `Prediction.problem_code`, and key `Evaluation.left_out` by code instead of by message."""
    alias = schema_editor.connection.alias
    predictions = apps.get_model("learning", "Prediction").objects.using(alias).exclude(problem="")
    for message in set(predictions.values_list("problem", flat=True)):
        predictions.filter(problem=message).update(
            problem_code=CODES_BY_MESSAGE.get(message, "invalid_input")
        )
    evaluations = apps.get_model("learning", "Evaluation").objects.using(alias)
    for pk, counts in evaluations.values_list("pk", "left_out"):
        counts_by_code = {CODES_BY_MESSAGE.get(message, message): count for message, count in counts.items()}
        evaluations.filter(pk=pk).update(left_out=counts_by_code)


class Migration(migrations.Migration):
    dependencies = [("learning", "0003_repeat_predictions")]

    operations = [
        migrations.AddField(
            model_name="prediction", name="problem_code", field=models.CharField(blank=True, max_length=32)
        ),
        migrations.RunPython(convert_messages_to_codes, migrations.RunPython.noop),
    ]
