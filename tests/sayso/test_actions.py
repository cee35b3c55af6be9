from hashlib import sha256

import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from sayso import canonical
from sayso.actions import Action
from sayso.text import visible

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text()
    | st.floats(-1e15, 1e15),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)  # fmt: skip


def test_the_digest_covers_all_three_keys_in_canonical_form():
    text = '{"kind":"send","params":{},"target":"zoë"}'.encode()
    assert Action(kind="send", target="zoë").digest == f"sha256:{sha256(text).hexdigest()}"


@given(JSON)
def test_an_action_read_back_from_its_bytes_has_the_same_digest(value):
    action = Action(kind="x", target="y", params={"value": value})
    assert Action.model_validate_json(action.text).digest == action.digest


@pytest.mark.parametrize("text", ['{"a":1,"a":2}', "NaN", "[" * 100_000, b"\xff", "{} {}"])
def test_ambiguous_json_is_not_read(text):
    with pytest.raises(ValueError, match=r"twice|NaN|nested|decode|Extra"):
        canonical.loads(text)


@pytest.mark.parametrize(
    "text", ["9007199254740992", "1e16", "1e999", '"\\ud800"', '{"\\ud800":1}']
)
def test_a_value_that_would_not_read_back_is_not_written(text):
    with pytest.raises(ValueError, match=r"exactly|Unicode"):
        canonical.dumps(canonical.loads(text))


@pytest.mark.parametrize("hidden", "\0\r\x1b\xa0\u034f\u200b\u202e\u2800\u3164\ufe0f\U000e0041")
def test_hidden_characters_are_made_visible(hidden):
    assert visible(f"a{hidden}b") == f"a<U+{ord(hidden):04X}>b"


def test_ordinary_text_is_left_alone():
    assert visible("Zoë paid €5\tfor 茶 🍵\n") == "Zoë paid €5\tfor 茶 🍵\n"


_TEXT = st.text('az"\\/\b\0\x1f\x7fé\u2028\ue000\U0001f600', max_size=4)
_ATOMS = (
    st.none() | st.booleans() | st.integers(1 - 2**53, 2**53 - 1) | st.floats(-1e15, 1e15) | _TEXT
)


@given(st.recursive(_ATOMS, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner)))
@example({"\ue000": 1, "\U0001f600": 2})
@example([1.0, 1e-7, {"b": "".join(map(chr, range(256))), "a": (True, None), "B": 0}])
def test_the_canonical_form_is_that_of_the_reference_library(value):
    assert canonical.dumps(value) == rfc8785.dumps(value)
