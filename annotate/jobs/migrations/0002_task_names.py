from django.db import migrations, models

TASK_NAMES_BY_IMPORT_PATH = {
    "annotate.reading.measuring.remeasure_project": "reading.remeasure_project",
    "annotate.exchange.film_checks.blank_frames": "privacy.redact_frames",
    "annotate.exchange.film_checks.apply_mask": "privacy.apply_scanner_mask",
    "annotate.exchange.pacs.transfers.pull_job": "pacs.pull_studies",
    "annotate.exchange.pacs.transfers.send_job": "pacs.send_reads",
    "annotate.exchange.uploads.import_upload": "imports.import_upload",
    "annotate.exchange.annotation_jobs.survey_annotations": "annotations.survey_upload",
    "annotate.exchange.annotation_jobs.import_uploaded_annotations": "annotations.import_upload",
    "annotate.exchange.export_jobs.export_archive": "exports.export_archive",
    "annotate.studies.quality.scoring.score_project": "scorecards.score_project",
    "annotate.studies.managing.apply_readers_per_case": "projects.apply_readers_per_case",
    "annotate.learning.evaluation.score": "learning.evaluate_version",
    "annotate.learning.preannotation.preannotate_batch": "learning.preannotate_batch",
    "annotate.learning.training.train_version": "learning.train_version",
}


def replace_import_paths(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias)
    for import_path, task_name in TASK_NAMES_BY_IMPORT_PATH.items():
        jobs.filter(task_name=import_path).update(task_name=task_name)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("job", "function", "task_name"),
                migrations.AlterField("job", "task_name", models.CharField(max_length=200, db_column="function")),
            ]
        ),
        migrations.RunPython(replace_import_paths),
    ]
