from django.apps import AppConfig


class WorkersConfig(AppConfig):
    name = "workers"

    def ready(self) -> None:
        from ledger import log
        from ledger.redactions import redacting
        from workers import logs, nudges, redactions

        log.committed.connect(nudges.on_commit)
        log.committed.connect(logs.on_commit)
        redacting.connect(redactions.on_redacting)
