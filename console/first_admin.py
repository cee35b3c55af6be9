"""The one-time link that creates the first admin. It is kept in the home, so that every server and
every restart gives the same one."""

from ledger import home, links, people
from sayso.errors import NotFound

_FILE = "first-admin"


def link(url: str) -> str | None:
    """None once there is an admin."""
    if people.first_admin():
        return None
    with home.locked(_FILE):
        try:
            links.find(secret := home.read(_FILE) or "")
        except NotFound:
            home.write(home.path(_FILE), secret := links.issue(None))
    return f"{url}/enter/{secret}/"
