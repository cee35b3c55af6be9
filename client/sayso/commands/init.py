from argparse import ArgumentParser, Namespace
from pathlib import Path

_POINTER = "Read AGENTS.md and POLICY.md at the root of this repository, and follow them.\n"
_FILES = {
    "AGENTS.md": """\
# Working in this repository

<!-- Replace these lines with what a new colleague would need on their first day. -->

- What the project is, and where its parts are.
- How to install, build and test it.
- The conventions that a reviewer would ask for.

POLICY.md says what you may not do. Skills are in `.agents/skills/NAME/SKILL.md`.
""",
    "POLICY.md": """\
# Policy for agents

- Change only what the task asks for.
- Do not weaken, skip or delete a test to make it pass.
- Do not add a dependency unless the task needs it, and say why if you do.
- Put no secret in any file.
- Do not push, publish, deploy or send anything. A person approves those.
- If the task is unclear, take the safest reading and say so in your brief.
""",
    # Codex and OpenCode read AGENTS.md themselves.
    "CLAUDE.md": "@AGENTS.md\n@POLICY.md\n",
    "GEMINI.md": _POINTER,
    ".cursor/rules/agents.mdc": f"---\nalwaysApply: true\n---\n{_POINTER}",
    "issues/example.md": """\
label: docs
title: Document local setup

Add a section named Setup to the README that says how to install, run and test the project.

Proof:
- `README.md` contains `Setup`
- Every command in the new section exists in this project

Budget: 2 attempts, 10 minutes
""",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", nargs="?", type=Path, default=Path(), metavar="DIRECTORY")


def handle(options: Namespace) -> int:
    for name, text in _FILES.items():
        path = options.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            print(f"wrote  {name}")
        except FileExistsError:
            print(f"kept   {name}")
    print("Agents see only what is committed. Then try: sayso run issues/example.md")
    return 0
