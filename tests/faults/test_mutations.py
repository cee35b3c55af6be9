from tests.faults import mutations


def test_every_promise_has_breaks_that_still_apply_and_name_a_test(checkout):
    table = mutations.load()
    assert {mutation.promise for mutation in table} == set(range(1, 11))
    for mutation in table:
        mutation.mutate((checkout / mutation.file).read_text())
        file, _, name = mutation.test.partition("::")
        assert f"def {name}" in (checkout / "tests" / file).read_text(), mutation.test
