import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                ("username", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("admin", "Admin"),
                            ("approver", "Approver"),
                            ("auditor", "Auditor"),
                        ],
                        max_length=16,
                    ),
                ),
                ("is_active", models.BooleanField(default=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Alarm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("digest", models.CharField(max_length=71, primary_key=True, serialize=False)),
                ("content", models.BinaryField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "index",
                    models.BigIntegerField(db_column="idx", primary_key=True, serialize=False),
                ),
                ("leaf", models.TextField()),
                ("hashes", models.BinaryField()),
                ("type", models.CharField(max_length=64)),
                ("time", models.DateTimeField()),
                ("actor", models.CharField(max_length=100)),
                ("gate", models.CharField(default="", max_length=20)),
                ("origin", models.CharField(default="", max_length=100)),
            ],
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.CharField(max_length=16)),
                ("kind", models.CharField(max_length=64)),
                ("target", models.TextField()),
                ("subject", models.CharField(max_length=71)),
                ("digest", models.CharField(max_length=71)),
                ("summary", models.TextField()),
                ("note", models.TextField()),
                ("context", models.TextField()),
                ("requester", models.CharField(max_length=100)),
                ("agent", models.CharField(max_length=64)),
                ("owner", models.CharField(max_length=100)),
                ("origin", models.CharField(max_length=100)),
                ("key", models.CharField(max_length=71)),
                ("risk", models.CharField(max_length=8)),
                ("independent", models.BooleanField()),
                ("approvals", models.IntegerField()),
                ("approvals_needed", models.IntegerField()),
                ("outcome", models.CharField(max_length=16)),
                ("created_at", models.DateTimeField()),
                ("changed_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("digest", models.CharField(max_length=71, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("digest", models.CharField(max_length=71, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("kinds", models.JSONField(default=list)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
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
                ("actor", models.CharField(max_length=100)),
                ("decision", models.CharField(max_length=8)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["type", "index"], name="entry_by_type"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["gate", "index"], name="entry_by_gate"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["origin", "index"], name="entry_by_origin"),
        ),
        migrations.CreateModel(
            name="Redemption",
            fields=[
                (
                    "gate",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="ledger.gate",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["state", "id"], name="gate_by_state"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["agent", "id"], name="gate_by_agent"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["origin"], name="gate_by_origin"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["subject", "id"], name="gate_by_subject"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["digest"], name="gate_by_digest"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["key"], name="gate_by_key"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["due_at"], name="gate_by_due"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["changed_at"], name="gate_by_change"),
        ),
        migrations.AddField(
            model_name="link",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="agent",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="ledger.agent"),
        ),
        migrations.AddField(
            model_name="decision",
            name="gate",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="decisions",
                to="ledger.gate",
            ),
        ),
        migrations.AddField(
            model_name="redemption",
            name="entry",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="ledger.entry"
            ),
        ),
    ]
