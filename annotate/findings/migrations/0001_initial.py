import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('projects', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='TubeClassifier',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.CharField(choices=[('table', 'A labelled table'), ('corrections', "Readers' corrections")], max_length=12)),
                ('classifier', models.JSONField()),
                ('trained_on', models.PositiveIntegerField()),
                ('held_out', models.PositiveIntegerField()),
                ('classifier_right', models.PositiveIntegerField()),
                ('rules_right', models.PositiveIntegerField()),
                ('won', models.BooleanField()),
                ('in_use', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('in_use', True)), fields=('project',), name='one_classifier_in_use')],
            },
        ),
    ]
