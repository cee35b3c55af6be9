import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("budget", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("repo", models.TextField()),
                ("runner", models.TextField()),
                ("evaluator", models.TextField()),
                ("setup", models.TextField()),
                ("checks", models.JSONField()),
                ("hosts", models.JSONField()),
                ("env", models.JSONField()),
                ("github", models.CharField(max_length=140)),
                ("triage", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("blocked", "Blocked"),
                            ("due", "Due"),
                            ("offered", "Offered"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                        ],
                        db_index=True,
                        max_length=8,
                    ),
                ),
                ("fence", models.IntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("used", models.JSONField(default=dict)),
                ("not_before", models.DateTimeField(null=True)),
                ("activity", models.TextField()),
                ("live", models.TextField()),
                ("name", models.CharField(max_length=200)),
                ("kind", models.CharField(max_length=8)),
                ("wave", models.IntegerField()),
                ("outcome", models.CharField(max_length=8)),
                ("why", models.CharField(max_length=71)),
                ("round", models.IntegerField(default=1)),
                ("limits", models.JSONField()),
                ("pauses", models.IntegerField(default=0)),
                ("guidance", models.CharField(max_length=71)),
                ("sees", models.JSONField(default=list)),
                ("settled", models.JSONField(null=True)),
                (
                    "gate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.gate",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Edge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="edges",
                        to="workers.node",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="dependants",
                        to="workers.node",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Contract",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="ledger.entry",
                    ),
                ),
                ("digest", models.CharField(max_length=71)),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="contracts",
                        to="workers.node",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("round", models.IntegerField()),
                ("state", models.CharField(max_length=8)),
                ("fault", models.CharField(max_length=16)),
                ("contract", models.CharField(max_length=71)),
                ("started", models.BigIntegerField()),
                ("together", models.IntegerField()),
                ("retried", models.BooleanField(default=False)),
                ("root", models.CharField(max_length=64)),
                ("base", models.CharField(max_length=64)),
                ("commit", models.CharField(max_length=64)),
                ("start", models.CharField(max_length=64)),
                ("offer", models.CharField(max_length=71)),
                ("role", models.CharField(max_length=64)),
                ("runner", models.TextField()),
                ("model", models.TextField()),
                ("confined", models.BooleanField()),
                ("unchanged", models.BooleanField(default=False)),
                ("skipped", models.JSONField(default=list)),
                ("before", models.JSONField(default=dict)),
                ("used", models.JSONField(default=dict)),
                ("prompt", models.CharField(max_length=71)),
                ("baseline", models.CharField(max_length=71)),
                ("output", models.CharField(max_length=71)),
                ("refused", models.CharField(max_length=71)),
                ("brief", models.CharField(max_length=71)),
                ("bundle", models.CharField(max_length=71)),
                ("diff", models.CharField(max_length=71)),
                ("paths", models.CharField(max_length=71)),
                ("result", models.CharField(max_length=71)),
                ("repairs", models.CharField(max_length=71)),
                ("evaluation", models.CharField(max_length=71)),
                ("pause", models.CharField(max_length=71)),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="workers.node",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(db_index=True, max_length=64)),
                ("owner", models.CharField(max_length=100)),
                ("kinds", models.JSONField()),
                ("hosted", models.BooleanField()),
                ("measure", models.BooleanField()),
                ("beyond_batch", models.BooleanField(default=False)),
                ("issue", models.IntegerField(null=True)),
                ("graph", models.CharField(max_length=71)),
                ("limits", models.JSONField(default=dict)),
                ("graded_before", models.IntegerField(default=0)),
                ("base", models.CharField(max_length=64)),
                ("title", models.TextField()),
                ("label", models.TextField()),
                ("filename", models.TextField()),
                ("source", models.CharField(max_length=71)),
                ("state", models.CharField(max_length=16)),
                ("note", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="workers.batch",
                    ),
                ),
                (
                    "gate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.gate",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="workers.project"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="node",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="workers.run",
            ),
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=71)),
                ("rank", models.IntegerField()),
                ("state", models.CharField(db_index=True, max_length=16)),
                ("category", models.CharField(max_length=16)),
                (
                    "gate",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="ledger.gate"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="workers.project"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workers.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Effect",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("blocked", "Blocked"),
                            ("due", "Due"),
                            ("offered", "Offered"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                        ],
                        db_index=True,
                        max_length=8,
                    ),
                ),
                ("fence", models.IntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("used", models.JSONField(default=dict)),
                ("not_before", models.DateTimeField(null=True)),
                ("activity", models.TextField()),
                ("live", models.TextField()),
                ("kind", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=64)),
                ("remote", models.TextField()),
                ("branch", models.TextField()),
                (
                    "gate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.gate",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="workers.run",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("blocked", "Blocked"),
                            ("due", "Due"),
                            ("offered", "Offered"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                        ],
                        db_index=True,
                        max_length=8,
                    ),
                ),
                ("fence", models.IntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("used", models.JSONField(default=dict)),
                ("not_before", models.DateTimeField(null=True)),
                ("activity", models.TextField()),
                ("live", models.TextField()),
                ("budget", models.JSONField()),
                ("survey", models.JSONField(null=True)),
                (
                    "gate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="ledger.gate",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="workers.project"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("cron", models.TextField()),
                ("zone", models.TextField()),
                ("budget", models.JSONField()),
                ("filename", models.TextField()),
                ("source", models.CharField(max_length=71)),
                ("state", models.CharField(max_length=8)),
                ("due", models.BigIntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="workers.project"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workers.run",
                    ),
                ),
                (
                    "scan",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workers.scan",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=71)),
                ("claimed_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(null=True)),
                ("commit", models.CharField(max_length=64)),
                ("parcel", models.TextField()),
                (
                    "attempt",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, to="workers.attempt"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="ledger.entry",
                    ),
                ),
                ("number", models.IntegerField()),
                ("passed", models.BooleanField()),
                ("evidence", models.CharField(max_length=71)),
                ("milliseconds", models.BigIntegerField()),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verdicts",
                        to="workers.attempt",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("node", "number"), name="one_attempt"),
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="one_node"),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "closed"), _negated=True),
                fields=("project", "key"),
                name="one_finding",
            ),
        ),
    ]
