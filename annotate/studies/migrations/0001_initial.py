import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('projects', '0001_initial'),
        ('reading', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='GoldSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=80)),
                ('split', models.CharField(choices=[('test', 'Test patients'), ('validation', 'Validation patients')], default='test', max_length=10)),
                ('size', models.PositiveIntegerField(help_text='How many films were asked for.')),
                ('strata', models.JSONField(blank=True, default=list, help_text='Names from `gold.strata.STRATA`.')),
                ('equal_strata', models.BooleanField(default=False, help_text='Else each has its share of the pool.')),
                ('one_per_patient', models.BooleanField(default=False)),
                ('approved_only', models.BooleanField(default=False, help_text='The pool is the approved cases alone.')),
                ('blind_only', models.BooleanField(default=True, help_text='Only reads made without model and report.')),
                ('readers', models.PositiveSmallIntegerField(default=1, help_text='At least, for films not yet approved.')),
                ('seed', models.PositiveIntegerField()),
                ('last_case_id', models.BigIntegerField(default=0, help_text='Later cases are no part of the pool.')),
                ('project_films', models.PositiveIntegerField(default=0, help_text='At the draw.')),
                ('quotas', models.JSONField(default=list, help_text='For each stratum: its title, pool and quota.')),
                ('drawn', models.PositiveIntegerField(default=0, help_text='Films ever drawn, erased ones included.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('frozen_at', models.DateTimeField(null=True)),
                ('frozen_size', models.PositiveIntegerField(default=0)),
                ('checksum', models.CharField(blank=True, help_text='As frozen.', max_length=64)),
                ('thresholds', models.JSONField(default=dict, help_text="The project's, as frozen.")),
                ('one_person', models.BooleanField(default=False, help_text='Someone in it approved their own work.')),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('frozen_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='gold_sets', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='GoldMember',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stratum', models.CharField(blank=True, max_length=400)),
                ('left_out', models.CharField(blank=True, choices=[('excluded', 'Excluded by a reviewer'), ('held', 'Hidden because it may show a name'), ('split', 'Its patient moved to another split'), ('model', 'Its approved read was made with the model in sight'), ('report', 'Its approved read was made with the report in sight')], max_length=10)),
                ('detail', models.CharField(blank=True, help_text="The reviewer's reason for excluding it.", max_length=500)),
                ('facts', models.JSONField(help_text="The film's `FilmFacts`, as frozen.", null=True)),
                ('digest', models.CharField(blank=True, help_text='Of its pixels, calibration and marks.', max_length=64)),
                ('blind_reads', models.ManyToManyField(related_name='+', to='reading.read')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gold_members', to='reading.case')),
                ('read', models.ForeignKey(help_text='Set by freezing.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='reading.read')),
                ('gold_set', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='studies.goldset')),
            ],
        ),
        migrations.CreateModel(
            name='ReadScore',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('independent', models.BooleanField()),
                ('against_gold', models.JSONField()),
                ('close', models.BooleanField()),
                ('distance_error_mm', models.FloatField(null=True)),
                ('unchanged', models.BooleanField(null=True)),
                ('tip_moved_mm', models.FloatField(null=True)),
                ('error_left_in', models.BooleanField(null=True)),
                ('made_at', models.DateTimeField()),
                ('gold', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='reading.read')),
                ('read', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='score', to='reading.read')),
            ],
        ),
        migrations.AddConstraint(
            model_name='goldset',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='gold_set_named_once'),
        ),
        migrations.AddConstraint(
            model_name='goldmember',
            constraint=models.UniqueConstraint(fields=('gold_set', 'case'), name='drawn_once'),
        ),
    ]
