from types import SimpleNamespace

from tests.bench.growth import keys
from workers import leaks


def added(before, after):
    change = SimpleNamespace(path=b"a.txt", old=before.encode(), new=after.encode())
    repository = SimpleNamespace(changes=lambda *_: [change], contents=lambda texts: texts)
    return leaks.added(repository, "base", "commit", [])


def test_the_first_new_secrets_are_told_however_many_were_there_already():
    told = added(keys(30), keys(90))
    assert len(told) == 20
    assert all(int(line.split()[0].removeprefix("a.txt:")) > 30 * 21 for line in told)
    assert added(keys(30), keys(30) + "more") == []


def test_every_secret_is_masked_and_nothing_else():
    rows = keys(30).splitlines()
    wanted = ["[secret]" if row.startswith("ghp_") else row for row in rows]
    assert leaks.masked_text(keys(30)).splitlines() == wanted
