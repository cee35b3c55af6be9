from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from sayso import merkle

LEAVES = st.lists(st.binary(max_size=8), min_size=1, max_size=70)


def split(n):
    return max(k for k in (2**i for i in range(8)) if k < n)


def naive_root(leaves):
    """RFC 6962, section 2.1."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    k = split(len(leaves))
    return sha256(b"\1" + naive_root(leaves[:k]) + naive_root(leaves[k:])).digest()


def naive_path(index, leaves):
    if len(leaves) == 1:
        return []
    k = split(len(leaves))
    if index < k:
        return [*naive_path(index, leaves[:k]), naive_root(leaves[k:])]
    return [*naive_path(index - k, leaves[k:]), naive_root(leaves[:k])]


def stored(leaves):
    tree = merkle.Frontier()
    rows = [tree.append(leaf) for leaf in leaves]
    return lambda subtrees: [rows[last][level] for level, last in subtrees]


@given(LEAVES)
def test_every_prefix_has_the_root_that_the_rfc_defines(leaves):
    read = stored(leaves)
    for size in range(1, len(leaves) + 1):
        assert merkle.Frontier.load(size, read).root() == naive_root(leaves[:size])


@given(LEAVES, st.data())
def test_a_proof_is_the_rfcs_audit_path_and_proves_nothing_else(leaves, data):
    size, root = len(leaves), naive_root(leaves)
    index = data.draw(st.integers(0, size - 1))
    proof = merkle.prove_inclusion(index, size, stored(leaves))
    assert proof == naive_path(index, leaves)
    assert merkle.check_inclusion(leaves[index], index, size, proof, root)
    assert not merkle.check_inclusion(leaves[index] + b"!", index, size, proof, root)
    assert not merkle.check_inclusion(leaves[index], index + size, size, proof, root)
    assert not merkle.check_inclusion(leaves[index], index, size, [*proof, root], root)


def naive_consistency(old, leaves, whole=True):
    """RFC 6962, section 2.1.2."""
    if old == len(leaves):
        return [] if whole else [naive_root(leaves)]
    k = split(len(leaves))
    if old <= k:
        return [*naive_consistency(old, leaves[:k], whole), naive_root(leaves[k:])]
    return [*naive_consistency(old - k, leaves[k:], False), naive_root(leaves[:k])]


@given(LEAVES, st.data())
def test_a_consistency_proof_is_the_rfcs_and_fails_for_any_other_past(leaves, data):
    new, root = len(leaves), naive_root(leaves)
    old = data.draw(st.integers(1, new))
    proof, before = merkle.prove_consistency(old, new, stored(leaves)), naive_root(leaves[:old])
    assert proof == naive_consistency(old, leaves)
    assert merkle.check_consistency(old, new, proof, before, root)
    other = leaves[:old]
    other[data.draw(st.integers(0, old - 1))] += b"!"
    assert not merkle.check_consistency(old, new, proof, naive_root(other), root)
    assert not merkle.check_consistency(old, new, [*proof, root], before, root)
    assert not merkle.check_consistency(new + 1, new, proof, before, root)
    for place in range(len(proof)):
        damaged = [*proof[:place], bytes(32), *proof[place + 1 :]]
        assert not merkle.check_consistency(old, new, damaged, before, root)
