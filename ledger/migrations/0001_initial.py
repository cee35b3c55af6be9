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
                ("email", models.CharField(default="", max_length=320)),
                ("wants_email", models.BooleanField(default=True)),
                ("identity", models.CharField(default="", max_length=200)),
                ("sign_ins", models.IntegerField(default=0)),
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
            name="Cursor",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("next", models.BigIntegerField()),
            ],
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
                ("project", models.CharField(max_length=64)),
                ("amended", models.BooleanField()),
                ("rule", models.CharField(max_length=200)),
                ("risk", models.CharField(max_length=8)),
                ("team", models.CharField(max_length=64)),
                ("escalated_to", models.CharField(max_length=64)),
                ("assignee", models.CharField(max_length=100)),
                ("independent", models.BooleanField()),
                ("approvers", models.TextField()),
                ("approvals", models.IntegerField()),
                ("approvals_needed", models.IntegerField()),
                ("outcome", models.CharField(max_length=16)),
                ("follow_up", models.BooleanField()),
                ("created_at", models.DateTimeField()),
                ("changed_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("resumes_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("digest", models.CharField(max_length=71, primary_key=True, serialize=False)),
                ("direct", models.BooleanField()),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Passkey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("credential", models.TextField()),
                ("key", models.TextField()),
                ("site", models.CharField(max_length=253)),
                ("added_at", models.DateTimeField()),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=71, unique=True)),
                ("ending", models.CharField(max_length=4)),
                ("issued_at", models.DateTimeField()),
                ("used_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Word",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("word", models.BigIntegerField()),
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
                ("watcher", models.BooleanField(default=False)),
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
                ("preset", models.BooleanField()),
                ("bulk", models.BooleanField()),
                ("milliseconds", models.IntegerField(null=True)),
                ("time", models.DateTimeField(db_index=True)),
            ],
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
            index=models.Index(fields=["kind", "id"], name="gate_by_kind"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["created_at"], name="gate_by_asking"),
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
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(
                condition=models.Q(("follow_up", True)), fields=["id"], name="gate_to_follow"
            ),
        ),
        migrations.AddField(
            model_name="link",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="passkey",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="passkeys",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="teams",
            field=models.ManyToManyField(related_name="members", to="ledger.team"),
        ),
        migrations.AddField(
            model_name="token",
            name="agent",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="tokens",
                to="ledger.agent",
            ),
        ),
        migrations.AddField(
            model_name="word",
            name="gate",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="words",
                to="ledger.gate",
            ),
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
        migrations.AddConstraint(
            model_name="word",
            constraint=models.UniqueConstraint(fields=("word", "gate"), name="word_in_gate"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["actor", "gate"], name="decision_by_actor"),
        ),
    ]
