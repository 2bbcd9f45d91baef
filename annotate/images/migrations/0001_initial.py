import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Subject',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pseudonym', models.CharField(max_length=32, unique=True)),
                ('split', models.CharField(choices=[('train', 'Training'), ('validation', 'Validation'), ('test', 'Test')], max_length=10)),
                ('split_given', models.BooleanField(default=False, help_text='Metadata chose the split.')),
                ('unnamed', models.BooleanField(default=False, help_text="Stands in for a film's unknown patient.")),
                ('simulated', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Report',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField(blank=True)),
                ('findings', models.JSONField(default=dict)),
                ('evidence', models.JSONField(default=list)),
                ('digest', models.CharField(blank=True, help_text='Keyed hash of the whole source text.', max_length=32)),
                ('whole_study', models.BooleanField(default=False, help_text="Also describes the study's later arrivals.")),
                ('corrected_at', models.DateTimeField(blank=True, null=True)),
                ('updated_at', models.DateTimeField(auto_now=True, db_index=True)),
                ('corrected_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Image',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('file', models.FileField(help_text="The greys: a film's as lossless HTJ2K, a clip's as PNGs.", upload_to='')),
                ('checksum', models.CharField(help_text='SHA-256 of the stored pixels, row by row.', max_length=64)),
                ('version', models.PositiveIntegerField(default=1, help_text='Rises when pixels or scale change.')),
                ('instance_uid', models.CharField(max_length=64, unique=True)),
                ('series_uid', models.CharField(max_length=64)),
                ('study', models.CharField(db_index=True, help_text='A pseudonymous study UID.', max_length=64)),
                ('acquired_at', models.DateTimeField(blank=True, help_text='Shifted for each patient.', null=True)),
                ('rows', models.PositiveIntegerField()),
                ('columns', models.PositiveIntegerField()),
                ('frames', models.PositiveIntegerField(default=1)),
                ('is_clip', models.BooleanField(default=False)),
                ('times_s', models.JSONField(default=list, help_text="Of a clip's frames, if its file gave them.")),
                ('regions', models.JSONField(default=list, help_text='The parts of an ultrasound that have a scale.')),
                ('bits', models.PositiveSmallIntegerField(default=8, help_text='8 or 16.')),
                ('window_low', models.FloatField(default=0)),
                ('window_high', models.FloatField(default=255)),
                ('row_mm', models.FloatField(blank=True, null=True)),
                ('column_mm', models.FloatField(blank=True, null=True)),
                ('at_detector', models.BooleanField(default=False)),
                ('scale_doubtful', models.BooleanField(default=False)),
                ('view', models.CharField(blank=True, max_length=16)),
                ('body_part', models.CharField(blank=True, max_length=16)),
                ('modality', models.CharField(blank=True, max_length=16)),
                ('age_years', models.FloatField(blank=True, null=True)),
                ('sex', models.CharField(blank=True, max_length=1)),
                ('scanner', models.CharField(blank=True, max_length=130)),
                ('attributes', models.JSONField(default=dict, help_text='Allow-listed technical DICOM attributes.')),
                ('name_digests', models.JSONField(default=list, help_text='Keyed hashes of words to scrub from reports.')),
                ('from_metadata', models.JSONField(default=list, help_text='What a table gave, and a later one may correct.')),
                ('simulated', models.BooleanField(default=False)),
                ('held', models.BooleanField(default=False, help_text='Hidden until an admin has checked it for text.')),
                ('hold_reason', models.CharField(blank=True, choices=[('capture', 'A screen capture or scan, which often shows a name'), ('marked', 'Its header says that it shows identifying text'), ('ultrasound', "Ultrasound scanners print the patient's name in the picture"), ('flagged', 'Someone saw identifying text on it')], max_length=10)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('report', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='images', to='images.report')),
                ('subject', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='images', to='images.subject')),
            ],
        ),
    ]
