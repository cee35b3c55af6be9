"""Breaks each promise on purpose, in a copy of the source, and confirms that a test then fails."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import yaml
from pydantic import BaseModel, Field

CHECKOUT = Path(__file__).parents[2]
_SOURCE = ("client", "console", "ledger", "workers", "templates", "tests", "examples")


class Mutation(BaseModel):
    promise: int
    what: str = Field(alias="break")
    file: str
    old: str
    new: str
    test: str
    database: str = "sqlite"

    def mutate(self, source):
        assert source.count(self.old) == 1, f"{self.file} no longer has `{self.old}` just once."
        compile(changed := source.replace(self.old, self.new), self.file, "exec")
        return changed


def load():
    return [
        Mutation(**row) for row in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    ]


@contextmanager
def applied(mutation, copy):
    def write(text):
        path.write_text(text)
        # Python would take an edit of the same size, within the second, for no edit.
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
            compiled.unlink()

    path = copy / mutation.file
    write(mutation.mutate(source := path.read_text()))
    yield
    write(source)


def run(copy, database, tests):
    """Whether any test failed, and pytest's output. A fixture that cannot be made counts only if
    it is the harness's trial: otherwise the break was too crude to show anything."""
    # One break shows the sandbox this environment, so it holds nothing of the caller's.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": f"{copy}/user",
        "PYTHONPATH": f"{copy}:{copy}/client",
    }
    command = [sys.executable, "-m", "pytest", "-x", "--tb=short", f"--database={database}"]
    command += ["--junit-xml=report.xml", *(f"tests/{test}" for test in tests)]
    done = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    report = ElementTree.parse(copy / "report.xml")
    violated = "The logs and the evidence are in" in done.stdout
    if report.find(".//error") is not None and report.find(".//failure") is None and not violated:
        sys.exit(done.stdout)
    return bool(done.returncode), done.stdout


def main():
    parser = ArgumentParser(prog="python -m tests.faults.mutations", description=__doc__)
    parser.add_argument("only", nargs="*", help="a promise's number, or words from a break")
    parser.add_argument("--verbose", action="store_true", help="show how each test failed")
    options = parser.parse_args()
    chosen = [
        mutation
        for mutation in load()
        if any(w == str(mutation.promise) or w in mutation.what for w in options.only or [""])
    ]
    if not chosen:
        parser.error("No break matches.")
    missed = 0
    with tempfile.TemporaryDirectory(prefix="sayso-mutations-") as folder:
        shutil.copy(CHECKOUT / "pyproject.toml", copy := Path(folder))
        (copy / "user").mkdir()
        for name in _SOURCE:
            shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("*.pyc"))
        for mutation in chosen:
            with applied(mutation, copy):
                failed, output = run(copy, mutation.database, [mutation.test])
            missed += not failed
            verdict = "caught" if failed else "MISSED"
            print(f"{mutation.promise:>2} {verdict}  {mutation.what}", flush=True)
            if options.verbose:
                print(output, flush=True)
        for database in sorted({mutation.database for mutation in chosen}):
            tests = sorted({m.test for m in chosen if m.database == database})
            failed, output = run(copy, database, tests)
            if failed:
                sys.exit(f"{output}\nA test fails with nothing broken, so it shows nothing.")
    print(f"{len(chosen) - missed} of {len(chosen)} were caught, by tests that otherwise pass.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
