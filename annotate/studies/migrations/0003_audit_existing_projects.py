from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils import timezone


def create_audits(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    alias = schema_editor.connection.alias
    audit_model = apps.get_model("studies", "UpgradeAudit")
    project_ids = (
        apps.get_model("reading", "Case").objects.using(alias).values_list("project", flat=True).distinct()
    )
    audit_model.objects.using(alias).bulk_create(
        audit_model(project_id=pk, upgraded_at=timezone.now()) for pk in project_ids
    )


class Migration(migrations.Migration):
    dependencies = [("studies", "0002_upgrade_audit")]

    operations = [migrations.RunPython(create_audits, migrations.RunPython.noop)]
