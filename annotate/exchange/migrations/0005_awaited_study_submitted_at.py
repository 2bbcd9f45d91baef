from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("exchange", "0004_text_check")]

    operations = [
        migrations.AddField(
            model_name="awaitedstudy",
            name="submitted_at",
            field=models.DateTimeField(default=timezone.now, help_text="When the pull was requested."),
        ),
    ]
