"""Real git repositories, and shell scripts that stand in for a model."""

import subprocess

from workers.git import git_line

FILES = {
    "README.md": "# Shop\n",
    "app.py": "PRICE = 1\n",
    "tests/test_app.py": "import app\n\nassert app.PRICE > 0\n",
}
PASS_ALL = """python3 -c 'import json, os
ids = os.environ["SAYSO_CHECKS"].split(",")
checks = [{"id": int(n), "verdict": "pass", "evidence": "ok"} for n in ids]
print(json.dumps({"checks": checks}))'"""


class Repository:
    def __init__(self, path, files=FILES):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        self.commit(files)

    def git(self, *arguments):
        return git_line(self.path, *arguments)

    def commit(self, files, message="Change things"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", message)
        return self.git("rev-parse", "HEAD")

    def branches(self):
        listed = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def has_blob(self, text):
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        return text.encode() in subprocess.check_output(command, cwd=self.path)


def write_runner(path, maker, evaluator=PASS_ALL):
    script = f'#!/bin/bash\nif [ "$SAYSO_ROLE" = maker ]; then\n{maker}\nelse\n{evaluator}\nfi\n'
    path.write_text(script)
    path.chmod(0o755)
    return path
