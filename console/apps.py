from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        from console import accounts  # noqa: F401 (it listens to allauth's signals)
        from ledger import log, signing

        log.sign_with(signing.signer)
