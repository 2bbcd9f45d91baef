import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('images', '0001_initial'),
        ('jobs', '0001_initial'),
        ('projects', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='AwaitedStudy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.BigIntegerField(db_index=True, help_text="Keyed hash of the study's UID.")),
                ('counts', models.JSONField(default=dict)),
                ('causes', models.JSONField(default=list)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='ExportedFilm',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField(help_text="The image's, when it was exported.")),
                ('file', models.FileField(upload_to='')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='images.image')),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='ImportSettings',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('keep_link', models.BooleanField(default=False, verbose_name='Keep an encrypted link from each film to its patient')),
                ('keep_whole_reports', models.BooleanField(default=False, verbose_name='Keep whole reports, scrubbed, and not only the sentences about tubes and lines')),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('folder', models.UUIDField(default=uuid.uuid4, unique=True)),
                ('digest', models.CharField(help_text='Keyed hash of the list of files, to resume by.', max_length=32)),
                ('spool_key', models.CharField(blank=True, help_text='Forgotten when the spool is deleted.', max_length=64)),
                ('touched_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('sealed_problems', models.TextField(blank=True, help_text='Encrypted with a key that only the uploader has.')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('job', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='jobs.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='projects.project')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='WaitingRow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('table', models.CharField(choices=[('metadata', 'Metadata'), ('reports', 'Reports')], max_length=8)),
                ('name', models.BigIntegerField(help_text='Its first key. A later row with the same one replaces it.')),
                ('patient', models.CharField(blank=True, db_index=True, help_text='A pseudonym, for erasure.', max_length=32)),
                ('keys', models.JSONField()),
                ('content', models.JSONField()),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
        ),
        migrations.CreateModel(
            name='WaitingKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.BigIntegerField(db_index=True)),
                ('row', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='index', to='exchange.waitingrow')),
            ],
        ),
        migrations.CreateModel(
            name='Link',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sealed', models.TextField()),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='links', to='images.image')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'image'), name='one_link')],
            },
        ),
        migrations.CreateModel(
            name='LookupKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.BigIntegerField()),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='lookup_keys', to='images.image')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'digest', 'image'), name='one_lookup_key')],
            },
        ),
        migrations.CreateModel(
            name='PacsRoute',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('modality', models.CharField(blank=True, max_length=16)),
                ('body_part', models.CharField(blank=True, max_length=16)),
                ('view', models.CharField(blank=True, max_length=16)),
                ('received', models.PositiveIntegerField(default=0)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'modality', 'body_part', 'view'), name='one_pacs_route')],
            },
        ),
        migrations.CreateModel(
            name='ScannerMask',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('scanner', models.CharField(max_length=130)),
                ('rows', models.PositiveIntegerField()),
                ('columns', models.PositiveIntegerField()),
                ('reason', models.CharField(choices=[('capture', 'A screen capture or scan, which often shows a name'), ('marked', 'Its header says that it shows identifying text'), ('ultrasound', "Ultrasound scanners print the patient's name in the picture"), ('flagged', 'Someone saw identifying text on it')], max_length=10)),
                ('boxes', models.JSONField()),
                ('confirmed_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='projects.project')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('project', 'scanner', 'rows', 'columns', 'reason'), name='one_scanner_mask')],
            },
        ),
        migrations.CreateModel(
            name='SpooledFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('size', models.PositiveBigIntegerField()),
                ('received', models.PositiveBigIntegerField(default=0)),
                ('pieces', models.JSONField(default=list, help_text='Their names in the spool, in order.')),
                ('upload', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='files', to='exchange.upload')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('upload', 'number'), name='one_spooled_file')],
            },
        ),
        migrations.AddConstraint(
            model_name='waitingrow',
            constraint=models.UniqueConstraint(fields=('project', 'table', 'name'), name='one_waiting_row'),
        ),
    ]
