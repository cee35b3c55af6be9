from collections.abc import Callable


def upload(data: bytes, send: Callable[[bytes], int]) -> int:
    """Send the data, and return the HTTP status."""
    return send(data)
