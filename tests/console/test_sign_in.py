import re
from urllib.parse import urlsplit

import httpx
import pytest
from django.db import OperationalError, connection
from django.test import Client

from ledger import links, log, people
from tests.support import provider as mock_provider
from tests.support.authenticator import code
from tests.support.pages import HTMX, text
from tests.support.site import PASSWORD

pytestmark = pytest.mark.usefixtures("verified")


def test_signing_in_and_out(site):
    client = Client()
    wrong = client.post("/accounts/login/", {"login": "ana", "password": "admin"})
    assert "not correct" in text(wrong)
    assert (
        client.post("/accounts/login/", {"login": "Ana", "password": PASSWORD})["Location"] == "/"
    )
    assert "Nothing needs you" in text(client.get("/"))
    client.post("/accounts/logout/")
    assert client.get("/", headers=HTMX)["HX-Refresh"] == "true"


def test_guessing_a_password_is_cut_short(site, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    for _ in range(6):
        response = Client().post("/accounts/login/", {"login": "ana", "password": "guess"})
    assert "Too many failed" in text(response)


def test_a_link_for_the_first_admin_is_useless_once_there_is_one(site):
    link = f"/enter/{links.issue(None)}/"
    assert Client().post(link, {"login": "eve", "password": PASSWORD}).status_code == 404


def link_in(response):
    return re.search(r"/enter/[\w-]+/", response.text)[0]


def test_an_invitation_survives_being_opened_and_works_once(signed_in):
    form = {"do": "invite", "name": "Dee", "role": "approver", "email": "Dee@example.com"}
    link, dee = link_in(signed_in("ana").post("/settings/people/", form)), Client()
    assert "Welcome, dee" in text(Client().get(link))
    assert "too common" in text(dee.post(link, {"password": "password"}), 422)
    assert dee.post(link, {"password": PASSWORD, "again": PASSWORD})["Location"] == "/"
    assert "Nothing needs you" in text(dee.get("/"))
    assert Client().post(link, {"password": "another good one"}).status_code == 404


def test_deactivation_ends_sessions_and_links_for_good(signed_in):
    ben, ana, link = signed_in("ben"), signed_in("ana"), links.issue(people.find("ben"))
    sleeper = signed_in("ben")
    ana.post("/settings/people/", {"do": "deactivate", "name": "ben"})
    assert ben.get("/").status_code == 302
    Client().post("/accounts/login/", {"login": "ben", "password": PASSWORD})
    assert people.find("ben").last_login < log.latest("user.changed").time
    ana.post("/settings/people/", {"do": "reactivate", "name": "ben"})
    assert (sleeper.get("/").status_code, Client().get(f"/enter/{link}/").status_code) == (302, 404)


def test_a_second_factor_is_asked_for_limited_and_cleared_by_a_reset(signed_in, later):
    ben = signed_in("ben")
    later(minutes=11)
    assert ben.get("/accounts/2fa/totp/activate/")["Location"].startswith("/accounts/confirm/")
    ben.post("/accounts/confirm/", {"password": PASSWORD})
    key = re.search(r'id="key">(\w+)<', ben.get("/accounts/2fa/totp/activate/").text)[1]
    shown = ben.post("/accounts/2fa/totp/activate/", {"code": code(key)}, follow=True)
    assert log.latest("user.secured").data["what"] == "turned two-factor sign-in on"
    recovery = re.search(r"\d{8}", text(shown))[0]

    def sign_in(*codes):
        client = Client()
        asked = client.post("/accounts/login/", {"login": "ben", "password": PASSWORD})
        assert client.get("/").status_code == 302 or not codes
        for given in codes:
            client.post(asked["Location"], {"code": given})
        return client.get("/").status_code == 200

    later(minutes=2)
    assert [sign_in(code(key)), sign_in(recovery), sign_in(recovery)] == [True, True, False]
    later(minutes=2)
    assert not sign_in(*["000000"] * 6, code(key))
    link = link_in(signed_in("ana").post("/settings/people/", {"do": "reset", "name": "ben"}))
    assert ben.get("/").status_code == 302
    assert Client().post(link, {"password": PASSWORD})["Location"] == "/"


@pytest.fixture
def provider(settings):
    """A function that signs a client in through it."""
    with mock_provider.serve() as server:
        settings.SAYSO_OIDC_ISSUER = issuer = f"http://{server.address}"
        app = {
            "provider_id": "sso",
            "client_id": mock_provider.CLIENT,
            "secret": mock_provider.SECRET,
        }
        oidc = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]
        apps = {"APPS": [app | {"settings": {"server_url": issuer}}]}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": oidc | apps}
        for name in ("ben", "cy"):
            people.change_user(name, email=f"{name}@example.com", actor="operator")

        def through(client, subject, **form):
            there = client.post("/accounts/oidc/sso/login/", form)["Location"]
            server.subject = subject
            back = urlsplit(httpx.get(there).headers["Location"])
            return client.get(f"{back.path}?{back.query}", follow=True)

        yield through


def test_single_sign_on_lets_in_only_those_whom_an_admin_added(site, provider):
    assert "Sign in with single sign-on" in text(Client().get("/accounts/login/"))
    for _ in range(2):
        assert "Signed in as an approver" in text(provider(Client(), "b-1"))
    assert log.latest("user.changed").data["identity"].startswith("b-1 at http://127.0.0.1")
    for subject in ("b-2", "unproven", "stranger"):
        assert "Ask an admin" in text(provider(Client(), subject), 403)
    people.change_user("ben", active=False, actor="operator")
    assert "no longer sign in" in text(provider(Client(), "b-1"))


def test_a_signed_in_person_can_connect_an_identity_but_not_anothers(signed_in, provider):
    provider(Client(), "b-1")
    cy = signed_in("cy")
    assert "belongs to another" in text(provider(cy, "b-1", process="connect"), 403)
    assert "Connected as unproven" in text(provider(cy, "unproven", process="connect"))
    assert provider(Client(), "unproven").wsgi_request.user.username == "cy"


def test_someone_with_no_password_can_still_secure_their_account(site, provider, later):
    people.change_user("ben", email="", actor="operator")
    people.add_user("dee", "approver", None, email="ben@example.com", actor="operator")
    provider(dee := Client(), "b-1")
    assert "Scan this" in text(dee.get("/accounts/2fa/totp/activate/", follow=True))
    assert "Save password" in text(dee.get("/accounts/password/", follow=True))
    later(minutes=11)
    assert "sign out and in again" in text(dee.get("/accounts/2fa/totp/activate/"), 403)


def test_a_database_that_fails_while_the_session_is_read_is_a_503(signed_in):
    def down(*_):
        raise OperationalError("gone")

    ben = signed_in("ben")
    with connection.execute_wrapper(down):
        assert ben.get("/").status_code == 503
