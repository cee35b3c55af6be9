from base64 import b64decode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from sayso.errors import BadInput, LedgerBroken
from sayso.notes import Checkpoint, Signer, Verifier

SIGNER = Signer.generate("example.com/log")
NOTE = Checkpoint.sign(7, b"r" * 32, SIGNER).note


def test_a_checkpoint_can_be_checked_from_the_signed_note_specification_alone():
    name, key_id, encoded = str(SIGNER.verifier).split("+", 2)
    key = b64decode(encoded)
    text, signature = NOTE.split("\n\n")
    raw = b64decode(signature.removeprefix(f"— {name} "))
    assert text.split("\n") == [name, "7", "cnJycnJycnJycnJycnJycnJycnJycnJycnJycnJycnI="]
    assert raw[:4].hex() == key_id == sha256(f"{name}\n".encode() + key).hexdigest()[:8]
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(raw[4:], f"{text}\n".encode())


def test_keys_survive_being_written_down():
    for _ in range(20):
        signer = Signer.generate("log")
        note = Checkpoint.sign(1, b"r" * 32, Signer.parse(signer.export())).note
        assert Checkpoint.open(note, Verifier.parse(f"{signer.verifier}\n")).size == 1


def test_a_witness_may_add_its_signature():
    assert Checkpoint.open(NOTE + "— witness AAAA\n", SIGNER.verifier).size == 7


@pytest.mark.parametrize("note", [NOTE.replace("\n7\n", "\n6\n"), NOTE.split("—")[0], "", "a\nb"])
def test_an_altered_note_is_refused(note):
    with pytest.raises(LedgerBroken):
        Checkpoint.open(note, SIGNER.verifier)


def test_another_key_of_the_same_name_is_refused():
    with pytest.raises(LedgerBroken, match="not signed"):
        Checkpoint.open(NOTE, Signer.generate("example.com/log").verifier)


@pytest.mark.parametrize(
    "key",
    ["", "a+b+c", "x" + str(SIGNER.verifier), SIGNER.export()],
    ids=["empty", "nonsense", "renamed", "private"],
)
def test_a_malformed_key_says_where_to_get_one(key):
    with pytest.raises(BadInput, match="sayso ledger key"):
        Verifier.parse(key)
