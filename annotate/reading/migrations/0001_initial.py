import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('images', '0001_initial'),
        ('projects', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('to_read', 'To read'), ('in_review', 'Waiting for review'), ('returned', 'Returned'), ('approved', 'Approved'), ('excluded', 'Excluded')], default='to_read', max_length=10)),
                ('readers_wanted', models.PositiveSmallIntegerField(default=1)),
                ('wants_reader', models.BooleanField(default=True)),
                ('priority', models.FloatField(default=0)),
                ('reason', models.CharField(blank=True, max_length=200)),
                ('excluded', models.BooleanField(default=False)),
                ('filtered', models.BooleanField(default=False)),
                ('blind', models.BooleanField(default=False)),
                ('frozen_in', models.CharField(blank=True, max_length=80)),
                ('flag', models.CharField(blank=True, max_length=500)),
                ('disagreement', models.FloatField(default=0)),
                ('review_lease_until', models.DateTimeField(null=True)),
                ('manual_mm_per_px', models.FloatField(null=True)),
                ('scale_confirmed', models.BooleanField(default=False)),
                ('measured_at', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('assigned_to', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='cases', to='images.image')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='cases', to='projects.project')),
                ('reviewer', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Read',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.CharField(choices=[('person', 'Person'), ('model', 'Model'), ('consensus', 'Consensus'), ('correction', 'Correction'), ('import', 'Import')], default='person', max_length=10)),
                ('provenance', models.CharField(blank=True, max_length=200)),
                ('digest', models.CharField(blank=True, max_length=64)),
                ('state', models.CharField(choices=[('draft', 'Draft'), ('submitted', 'Submitted'), ('returned', 'Returned'), ('replaced', 'Replaced by a later read'), ('skipped', 'Skipped')], default='draft', max_length=10)),
                ('practice', models.BooleanField(default=False)),
                ('unannounced', models.BooleanField(default=False)),
                ('revision', models.PositiveIntegerField(default=0)),
                ('shapes', models.JSONField(default=list)),
                ('tracks', models.BinaryField(default=b'')),
                ('answers', models.JSONField(default=dict)),
                ('measurements', models.JSONField(default=dict)),
                ('seconds', models.FloatField(default=0)),
                ('model_shown', models.BooleanField(default=False)),
                ('report_shown', models.BooleanField(default=False)),
                ('confidence', models.FloatField(null=True)),
                ('probability_map', models.FileField(blank=True, upload_to='')),
                ('lease_until', models.DateTimeField(db_index=True, null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('submitted_at', models.DateTimeField(null=True)),
                ('author', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='reads', to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='reads', to='reading.case')),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='children', to='reading.read')),
                ('suggestion', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='reading.read')),
            ],
        ),
        migrations.AddField(
            model_name='case',
            name='gold',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='reading.read'),
        ),
        migrations.AddField(
            model_name='case',
            name='suggestion',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='reading.read'),
        ),
        migrations.CreateModel(
            name='ReadPair',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('comparison', models.JSONField()),
                ('standing', models.BooleanField(default=True)),
                ('independent', models.BooleanField(default=True)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pairs', to='reading.case')),
                ('first', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='reading.read')),
                ('second', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='reading.read')),
            ],
        ),
        migrations.CreateModel(
            name='Recusal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='recusals', to='reading.case')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Review',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('verdict', models.CharField(choices=[('approved', 'Approved'), ('returned', 'Returned'), ('excluded', 'Excluded'), ('withdrawn', 'Decision withdrawn'), ('requeued', 'Sent back to the queue'), ('reread', 'One more reader asked')], max_length=10)),
                ('comment', models.TextField(blank=True)),
                ('point', models.JSONField(null=True)),
                ('flag', models.CharField(blank=True, max_length=500)),
                ('own_work', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reviews', to='reading.case')),
                ('read', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='reviews', to='reading.read')),
                ('reviewer', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='reviews', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddIndex(
            model_name='read',
            index=models.Index(fields=['case', 'author'], name='by_case'),
        ),
        migrations.AddIndex(
            model_name='read',
            index=models.Index(fields=['author', 'state', 'submitted_at'], name='by_author'),
        ),
        migrations.AddConstraint(
            model_name='read',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'draft')), fields=('author', 'case'), name='one_draft_each'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(condition=models.Q(('assigned_to', None), ('wants_reader', True)), fields=['project', '-blind', '-priority', 'id'], name='to_read'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(condition=models.Q(('assigned_to__isnull', False), ('wants_reader', True)), fields=['project', 'assigned_to', '-priority', 'id'], name='assigned_to_read'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(condition=models.Q(('reviewer__isnull', False)), fields=['project', 'reviewer'], name='reviewing'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['project', 'state', '-disagreement', 'id'], name='to_review'),
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['project', 'state', 'id'], name='by_state'),
        ),
        migrations.AddConstraint(
            model_name='case',
            constraint=models.UniqueConstraint(fields=('project', 'image'), name='image_once_a_project'),
        ),
        migrations.AddConstraint(
            model_name='recusal',
            constraint=models.UniqueConstraint(fields=('case', 'user'), name='recused_once'),
        ),
    ]
