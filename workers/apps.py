from django.apps import AppConfig


class WorkersConfig(AppConfig):
    name = "workers"

    def ready(self) -> None:
        from ledger import log
        from workers import nudges

        log.committed.connect(nudges.on_commit)
