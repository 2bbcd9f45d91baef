from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q


def set_flags_from_text(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Derive `Case.at_random` and `Review.imported` from the sentences that used to encode them."""
    alias = schema_editor.connection.alias
    cases = apps.get_model("reading", "Case").objects.using(alias)
    cases.filter(reason__startswith="picked at random").update(at_random=True)
    approvals = apps.get_model("reading", "Review").objects.using(alias).filter(verdict="approved")
    approvals.filter(Q(reviewer=None) | Q(comment__iexact="imported as approved")).update(imported=True)


class Migration(migrations.Migration):
    dependencies = [("reading", "0003_read_warning")]

    operations = [
        migrations.AddField(model_name="case", name="at_random", field=models.BooleanField(default=False)),
        migrations.AddField(model_name="review", name="imported", field=models.BooleanField(default=False)),
        migrations.RunPython(set_flags_from_text, migrations.RunPython.noop),
    ]
