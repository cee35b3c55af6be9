from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        # These two listen to signals.
        from console import accounts  # noqa: F401
        from console.notices import outbox  # noqa: F401
        from ledger import log, signing

        log.sign_with(signing.signer)
