import pytest
from playwright.sync_api import expect

from ledger import people, records, stories
from sayso.actions import Action
from tests.support import acts

pytestmark = pytest.mark.sqlite


def said(gate):
    return [(d.decision, d.reason) for d in records.of(stories.load(gate)).decisions]


def showing(page, summary):
    expect(page.get_by_role("heading", level=1)).to_contain_text(summary)


def test_a_queue_is_cleared_by_keyboard_without_a_page_load(url, open_page):
    first, second, third = (acts.ask(key=key, summary=f"Note {key}") for key in "abc")
    page = open_page(url, "ben")
    page.evaluate("window.stillHere = true")
    for key, summary in (("j", "Note b"), ("k", "Note a"), ("a", "Note b")):
        page.keyboard.press(key)
        showing(page, summary)
    for key, summary in (("r", "Note c"), ("d", "Nothing needs you")):
        page.keyboard.press(key)
        expect(page.locator("#hint")).to_contain_text("Write a reason")
        page.keyboard.type("Bad idea, dear")
        page.keyboard.press("Enter")
        showing(page, summary)
    assert said(first) == [("approve", "Looks right")]
    assert said(second) + said(third) == [("reject", "Bad idea, dear"), ("defer", "Bad idea, dear")]
    assert page.evaluate("window.stillHere")


def test_a_held_key_or_a_stray_enter_decides_nothing_more(url, open_page):
    _, second = acts.ask(key="a"), acts.ask(key="b", summary="Second")
    page = open_page(url, "ben")
    page.keyboard.down("a")
    showing(page, "Second")
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    page.keyboard.down("a")
    page.keyboard.up("a")
    page.keyboard.type("bad, and a danger")
    expect(page.locator("#hint")).to_contain_text("press Enter first")
    page.keyboard.type("\nbad")
    expect(page.get_by_label("Reason", exact=True)).to_have_value("bad")
    page.keyboard.press("Enter")
    expect(page.locator("#hint")).to_contain_text("Press Esc")
    assert said(second) == []


def test_a_doubled_key_does_not_approve_the_next_gate(url, open_page):
    _, second = acts.ask(key="a"), acts.ask(key="b", summary="Second")
    page = open_page(url, "ben")
    page.clock.install(time=0)
    page.clock.pause_at(10_000)
    page.keyboard.press("a")
    showing(page, "Second")
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    assert said(second) == []


def test_a_high_risk_approval_takes_a_reason_and_a_tick_on_a_phone(url, open_page):
    gate = acts.ask(Action(kind="payment", target="orders/1"), summary="Refund")
    page = open_page(url, "ben", viewport={"width": 390, "height": 800})
    page.get_by_role("link", name="Refund").click()
    approve = page.get_by_role("button", name="Approve payment")
    approve.click()
    page.keyboard.type("Charged twice")
    approve.click()
    expect(page.locator("#hint")).to_contain_text("Tick the box")
    assert said(gate) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("checkbox").check()
    approve.click()
    expect(page.get_by_text("You approved")).to_be_visible()
    assert said(gate) == [("approve", "Charged twice")]


def test_news_arrives_without_moving_the_selection_or_wiping_a_reason(url, open_page):
    acts.set_policy("rules: [{name: two, match: {}, effect: ask, approvals: 2}]")
    gate = acts.ask(key="a", summary="Mine")
    page = open_page(url, "ben")
    reason = page.get_by_label("Reason", exact=True)
    reason.fill("Half typ")
    acts.ask(key="b", summary="Newer")
    acts.decide(gate, by="cy", reason="Fine by me")
    expect(page.get_by_text("Fine by me")).to_be_visible()
    expect(page.locator(".row")).to_have_count(2)
    expect(reason).to_have_value("Half typ")
    expect(reason).to_be_focused()
    acts.decide(gate, "reject", by="ana", reason="No")
    expect(page.get_by_text("This gate is rejected. Its last entry is by ana")).to_be_visible()
    expect(page.get_by_text("Your reason was not recorded: “Half typ”")).to_be_visible()
    showing(page, "Mine")


def test_search_help_and_a_comment_leave_the_reason_alone(url, open_page):
    acts.ask(key="a", summary="Alpha"), acts.ask(key="b", summary="Beta")
    page = open_page(url, "ben")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    page.keyboard.press("a")
    page.keyboard.press("Escape")
    page.keyboard.type("/beta\n")
    showing(page, "Beta")
    assert (page.url, said(1)) == (f"{url}/?q=beta", [])
    reason = page.get_by_label("Reason", exact=True)
    reason.fill("Half typ")
    page.get_by_text("Add a comment").click()
    page.get_by_label("Comment", exact=True).fill("Is it due?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("ben: Is it due?")).to_be_visible()
    page.get_by_role("button", name="Claim").click()
    expect(page.get_by_text("ben claimed it")).to_be_visible()
    expect(reason).to_have_value("Half typ")


def test_keys_decide_nothing_that_is_out_of_sight_or_was_not_meant(url, open_page):
    gate = acts.ask(editable=["subject"])
    page = open_page(url, "ben", viewport={"width": 720, "height": 800})
    page.keyboard.press("a")
    page.get_by_role("link", name="Send a note").click()
    page.get_by_text("Amend before approving").click()
    expect(page.get_by_label("subject")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.get_by_text("Amend before approving").click()
    page.get_by_label("Reason", exact=True).fill("No, wrong customer")
    page.keyboard.press("Enter")
    expect(page.locator("#hint")).to_contain_text("Press Esc")
    page.locator("#until").select_option("time")
    page.get_by_role("button", name="Defer").click()
    expect(page.locator(".problem")).to_contain_text("Choose the time")
    expect(page.locator("#until")).to_have_value("time")
    assert said(gate) == []


def test_a_colleagues_decision_loses_neither_the_place_nor_an_amendment(url, open_page):
    gates = [acts.ask(key=key, summary=f"Note {key}", editable=["subject"]) for key in "abc"]
    page = open_page(f"{url}/gates/{gates[1]}/", "ben")
    page.get_by_text("Amend before approving").click()
    page.get_by_label("subject").fill("Good day")
    acts.decide(gates[1], by="cy")
    expect(page.get_by_text("What you typed was not recorded: “Good day”")).to_be_visible()
    page.keyboard.press("j")
    showing(page, "Note c")
    people.change_user("ben", active=False, actor="operator")
    expect(page.get_by_text("You are signed out")).to_be_visible()


def test_it_works_without_javascript(url, open_page):
    gate = acts.ask()
    page = open_page(url, "ben", java_script_enabled=False)
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("alert").first).to_contain_text("Write a reason to reject")
    page.get_by_label("Reason", exact=True).fill("No")
    page.get_by_role("button", name="Reject").click()
    showing(page, "Nothing needs you")
    assert said(gate) == [("reject", "No")]


def test_a_failure_is_shown_beside_the_form_and_keeps_the_reason(url, open_page):
    acts.ask()
    page = open_page(url, "ben")
    page.get_by_label("Reason", exact=True).fill("My words")
    page.context.clear_cookies(name="csrftoken")
    page.evaluate("document.querySelector('#decision [name=csrfmiddlewaretoken]').value = 'x'")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("#controls .problem")).to_contain_text("Reload and try again")
    expect(page.get_by_label("Reason", exact=True)).to_have_value("My words")
