import json
import multiprocessing

import pytest

from ledger import audit, checkpoints, exports, gates, log, signing, stories, trust
from ledger.gates import Requester
from ledger.models import Entry
from sayso import canonical, decoding, merkle
from sayso.errors import LedgerBroken, SaysoError
from sayso.moves import Assessed, Redeemed
from sayso.notes import Checkpoint, Signer
from sayso.rules import Terms
from sayso.shelves import Shelf
from tests.support.acts import MAIL, ask, decide, redeem, set_policy
from tests.support.files import verify

# Entries 0 to 11 set the site up.
OPENED, DECIDED, LAST = 12, 13, 17
COLUMNS = "idx, leaf, hashes, type, time, actor, gate, origin"
SWAP_BLOB = (
    "UPDATE ledger_blob SET content = "
    f"(SELECT content FROM ledger_blob WHERE digest = '{MAIL.digest}') "
    f"WHERE digest = '{canonical.digest(b'Expected')}'"
)
RUN = Requester("run:1", "bot", None)


@pytest.fixture(autouse=True)
def history(site):
    decide(gate := ask(key="a"), reason="Expected")
    redeem(gate)
    ask(key="b"), ask(key="c", by=RUN), ask(key="z", by=RUN)
    assert checkpoints.sign().size == LAST + 1


def edit(index, old, new):
    return f"UPDATE ledger_entry SET leaf = replace(leaf, '{old}', '{new}') WHERE idx = {index}"


def move(index, to):
    return f"UPDATE ledger_entry SET idx = {to} WHERE idx = {index}"


def insert(copy, at, gate="gate"):
    """Makes room, and puts a copy of a signed entry there."""
    room = [move(index, index + 1) for index in range(LAST, at - 1, -1)]
    leaf = f"""replace(leaf, '"gate":"' || gate, '"gate":"' || {gate})"""
    columns = f"{at}, {leaf}, hashes, type, time, actor, {gate}, origin"
    copied = f"SELECT {columns} FROM ledger_entry WHERE idx = {copy}"
    return [*room, f"INSERT INTO ledger_entry ({COLUMNS}) {copied}"]


@pytest.mark.parametrize(
    ("table", "statements", "message"),
    [
        ("entry", [edit(OPENED, "agent:bot", "agent:bob")], f"Entry {OPENED} .* not signed"),
        ("entry", [edit(DECIDED, "user:ben", "user:ana")], f"Entry {DECIDED} .* not signed"),
        ("entry", [edit(LAST, "run:1", "run:2")], f"Entry {LAST} was altered|{LAST}, or"),
        ("entry", [edit(LAST - 1, "routine", "high")], f"Entry {LAST - 1} was altered"),
        ("entry", [edit(3, "{", "{ ")], "Entry 3 is not a well-formed"),
        ("entry", ["DELETE FROM ledger_entry WHERE idx = 4"], "Entry 4 is missing"),
        ("entry", [f"DELETE FROM ledger_entry WHERE idx = {LAST}"], f"Entry {LAST} is missing"),
        ("entry", [move(2, 99), move(3, 2), move(99, 3)], "Entry 2 is missing or moved"),
        ("entry", [f"UPDATE ledger_entry SET gate = '' WHERE idx = {DECIDED}"], "its own row"),
        ("entry", insert(DECIDED, LAST - 1), f"Entry {LAST - 1} is missing or moved"),
        ("entry", insert(DECIDED, LAST + 1, "'2'"), f"Entry {LAST + 1} is missing or moved"),
        ("entry", [edit(DECIDED, '"gate":"1"', '"gate":"2"')], f"Entry {DECIDED} .* not signed"),
        ("entry", [edit(0, "sayso/", "other/")], "Entry 0 .* not signed"),
        ("blob", [SWAP_BLOB], f"Entry {DECIDED}: Blob .* altered"),
        ("blob", ["UPDATE ledger_blob SET content = 'x'"], "Entry 1: Blob .* altered"),
        ("blob", ["DELETE FROM ledger_blob"], "Entry 1: Blob .* missing"),
        ("decision", ["UPDATE ledger_decision SET actor = 'user:cy'"], f"entry {DECIDED} differs"),
        ("redemption", ["DELETE FROM ledger_redemption"], "redemption of gate 1"),
        ("gate", ["UPDATE ledger_gate SET summary = 'Harmless'"], "Gate 1 has summary"),
        ("gate", ["DELETE FROM ledger_gate WHERE id = 2"], "gate 2 differs"),
        ("user", ["UPDATE ledger_user SET role = 'admin'"], "the user audrey"),
        ("user", ["UPDATE ledger_user SET email = 'x@example.com'"], "the user ana"),
        ("token", ["UPDATE ledger_token SET ends_at = issued_at"], "a token of bot"),
        ("token", ["UPDATE ledger_token SET agent_id = 1"], "a token of"),
    ],
)
def test_tampering_with_the_database_is_found_and_named(site, table, statements, message):
    audit.verify()
    site.tamper(f"ledger_{table}", *statements)
    with pytest.raises(LedgerBroken, match=message):
        audit.verify()


def test_a_broken_ledger_stops_decisions_until_it_is_mended_and_resumed(site):
    decide(2)
    site.tamper("ledger_entry", edit(1, "ana", "eve"))
    assert "Entry 1" in site.sayso("ledger", "verify", ok=False).stderr
    for act in (lambda: decide(3), lambda: redeem(2)):
        with pytest.raises(LedgerBroken, match="does not verify"):
            act()
    site.tamper("ledger_entry", edit(1, "eve", "ana"))
    assert "still stands" in site.sayso("ledger", "verify").stderr
    site.sayso("ledger", "resume", "--reason", "Put back from a backup")
    assert redeem(2).state == "redeemed"


def test_no_checkpoint_is_signed_over_a_rewritten_tail(site):
    before = checkpoints.last()
    site.tamper("ledger_entry", f"DELETE FROM ledger_entry WHERE idx = {LAST}")
    site.sql("DELETE FROM ledger_gate WHERE id = 4")
    ask(key="d"), ask(key="e")
    with pytest.raises(LedgerBroken, match="root hash differs"):
        checkpoints.sign()
    assert checkpoints.last() == before


def test_no_checkpoint_is_signed_over_hashes_that_a_worker_made_up(site):
    ask(key="d")
    copy = "(SELECT hashes FROM ledger_entry WHERE idx = 0)"
    site.tamper("ledger_entry", f"UPDATE ledger_entry SET hashes = {copy} WHERE idx > {LAST}")
    with pytest.raises(LedgerBroken, match="its own row"):
        checkpoints.sign()


def test_appends_store_the_tree_that_the_leaves_give():
    with log.writing():
        for _ in range(120):
            log.append("test.filler", "sayso")
    tree = merkle.Frontier()
    for leaf in Entry.objects.order_by("index").values_list("leaf", flat=True):
        tree.append(leaf.encode())
        assert merkle.Frontier.load(tree.size, log.read_hashes).root() == tree.root()


def test_an_export_has_the_documented_form_and_verifies():
    lines = list(exports.export())
    assert json.loads(lines[0]) == {"format": 1, "checkpoint": checkpoints.last().note}
    assert json.loads(lines[1]) == {"index": 0, "leaf": Entry.objects.get(pk=0).leaf}
    assert verify(lines).entries == LAST + 1
    assert verify(["\ufeff", *(line.replace("\n", "\r\n") for line in lines), "\r\n"]).blobs == 7


def swap(lines):
    lines[3], lines[4] = lines[4], lines[3]


def change(number, old, new):
    def apply(lines):
        assert old in lines[number]
        lines[number] = lines[number].replace(old, new)

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (change(OPENED + 1, "agent:bot", "agent:bob"), f"Entry {OPENED} .* not signed"),
        (change(DECIDED + 1, "approve", "reject"), f"Entry {DECIDED} .* not signed"),
        (change(LAST + 1, "run:1", "run:2"), f"Entry {LAST} was altered|{LAST}, or"),
        (change(5, '"index": 4', '"index": 5'), "Entry 4 is listed as entry 5"),
        (change(-1, '"base64": "', '"base64": "AAAA'), "Blob .* altered"),
        (change(0, f"\\n{LAST + 1}\\n", f"\\n{LAST}\\n"), "checkpoint is not signed"),
        (change(5, "}\n", "\n"), "Line 6 is not part"),
        (lambda lines: lines.pop(5), "Entry 4 is missing"),
        (lambda lines: lines.pop(LAST + 1), f"Entry {LAST} is missing"),
        (lambda lines: lines.pop(), "names the blob .* missing"),
        (lambda lines: lines.insert(5, lines[4]), "Entry 4 is missing or moved"),
        (lambda lines: lines.append(lines[4]), "does not cover"),
        (lambda lines: lines.clear(), "Line 1 is not part"),
        (swap, "Entry 2 is missing or moved"),
    ],
)
def test_tampering_with_an_export_is_found_and_named(damage, message):
    lines = list(exports.export())
    damage(lines)
    with pytest.raises(LedgerBroken, match=message):
        verify(lines)


@pytest.mark.sqlite
def test_a_long_export_is_checked_by_several_processes_and_from_the_disk(monkeypatch):
    monkeypatch.setattr(decoding, "WORTH_SHARING", 0)
    monkeypatch.setattr(decoding, "_BATCH", 2)
    monkeypatch.setattr(Shelf.__init__, "__defaults__", (0,))
    signing.rotate(actor="operator")
    gates.report_outcome(1, "succeeded", "", actor="agent:bot")
    lines = list(exports.export())
    assert verify(lines).replay.counts["redeemed"] == 1
    lines[DECIDED + 1] = lines[DECIDED + 1].replace("user:ben", "user:ana")
    with pytest.raises(LedgerBroken, match=f"Entry {DECIDED} .* not signed"):
        verify(lines)


@pytest.mark.sqlite
def test_checking_leaves_no_process_when_one_is_killed_or_the_reader_goes(monkeypatch):
    checkpoints.sign()
    monkeypatch.setattr(decoding, "WORTH_SHARING", 1)
    monkeypatch.setattr(decoding, "_BATCH", 1)
    others = {*multiprocessing.active_children()}

    def begun():
        lines = exports.export()
        next(lines), next(lines)
        return lines, {*multiprocessing.active_children()} - others

    lines, processes = begun()
    processes.pop().kill()
    with pytest.raises(SaysoError, match="has died"):
        list(lines)
    lines, processes = begun()
    lines.close()
    del lines
    assert processes
    assert {*multiprocessing.active_children()} == others
    assert trust.alarm() is None


def test_an_export_can_come_through_a_pipe(site):
    key, export = str(trust.keys().current), "".join(exports.export())
    assert "1 redemption" in site.sayso("verify", "/dev/stdin", "--key", key, stdin=export).stdout


def test_an_export_must_be_signed_by_the_key_that_the_auditor_holds():
    with pytest.raises(LedgerBroken, match="not signed"):
        verify(exports.export(), verifier=Signer.generate(trust.keys().current.name).verifier)


def test_an_export_must_extend_a_checkpoint_that_was_seen_before():
    old, seen = list(exports.export()), checkpoints.last()
    ask(key="d")
    new = list(exports.export())
    assert verify(new, since=seen).entries == seen.size + 1
    with pytest.raises(LedgerBroken, match="is missing"):
        verify(old, since=checkpoints.last())
    with pytest.raises(LedgerBroken, match="root hash differs"):
        verify(
            new, since=Checkpoint.sign(seen.size, b"f" * 32, signing.signer(trust.keys().current))
        )


def test_a_receipt_proves_all_of_one_gates_entries():
    set_policy("rules: [{name: two, match: {}, effect: ask, approvals: 2}]")
    decide(2), decide(2, by="cy"), redeem(2)
    receipt = exports.receipt(2)
    for indent in (None, 2):
        assert verify([receipt.model_dump_json(indent=indent)]).told.story.state == "redeemed"
    with pytest.raises(LedgerBroken, match="not in the signed tree"):
        verify([receipt.model_dump_json().replace("agent:bot", "agent:bob")])
    receipt.entries.pop()
    with pytest.raises(LedgerBroken, match="list of entries"):
        verify([receipt.model_dump_json()])


def test_every_verifier_refuses_a_redemption_that_a_worker_made_up():
    gate = ask(by=Requester("run:1", "bot", None))
    with stories.moving(gate) as moment:
        allowed = Assessed(terms=Terms(effect="allow"), policy=None)
        stories.record(moment, "gate.reassessed", "sayso", data=allowed)
        spent = Redeemed(digest=moment.story.digest, policy=None)
        stories.record(moment, "gate.redeemed", "run:1", data=spent)
    files = [list(exports.export()), [exports.receipt(gate).model_dump_json()]]
    for check in (lambda: verify(files[0]), lambda: verify(files[1]), audit.verify):
        with pytest.raises(LedgerBroken, match=f"redeems gate {gate} without authority"):
            check()


def test_a_worker_cannot_speak_for_an_agent(monkeypatch):
    with monkeypatch.context() as without_a_key, stories.moving(2) as moment:
        without_a_key.setattr(log, "_signers", [lambda _: None])
        stories.record(moment, "gate.withdrawn", "agent:bot")
    with pytest.raises(LedgerBroken, match="not signed"):
        stories.load(2)


def test_a_swapped_key_is_caught_at_the_first_entry(site):
    pinned, other = trust.keys().current, Signer.generate(trust.keys().current.name)
    _, *rest = exports.export()
    head = checkpoints.last()
    resigned = json.dumps(
        {"format": 1, "checkpoint": Checkpoint.sign(head.size, head.root, other).note}
    )
    with pytest.raises(LedgerBroken, match="checkpoint is not signed"):
        verify([resigned + "\n", *rest], verifier=pinned)
    with pytest.raises(LedgerBroken, match=r"Entry 0 .* not signed"):
        verify([resigned + "\n", *rest], verifier=other.verifier)
    (site.home / "ledger.key").write_text(other.export())
    (site.home / "ledger.pub").write_text(str(other.verifier))
    assert "Entry 0" in site.sayso("serve", ok=False).stderr


def test_a_decision_replayed_onto_another_gate_is_caught_even_under_the_servers_key():
    decided = stories.load(1).entries[1]
    with log.writing():
        copy = log.append(decided.type, decided.actor, gate="2", data=decided.data)
    for check in (lambda: verify(exports.export()), audit.verify):
        with pytest.raises(
            LedgerBroken, match=f"Entry {copy.index} .* not a legal move for gate 2"
        ):
            check()
