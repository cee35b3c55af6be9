from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        from ledger import log, signing

        log.sign_with(signing.signer)
