"""Graphs whose agents are shell scripts, one for each node."""

import json
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples/graphs"
_PASS = """each() { for n in ${1//,/ }; do printf '%s{%s"verdict": "pass", "evidence": "ok"}' \
"$comma" "${2//N/$n}"; comma=,; done; }
case $SAYSO_ANSWER in
checks) echo "{\\"checks\\": [$(each "$SAYSO_CHECKS" '"id": N, ')]}" ;;
*) echo "{\\"findings\\": [$(each "$SAYSO_ABOUT" '"about": "N", ')]}" ;;
esac"""
_WRITE_OWN_FILE = 'echo "$SAYSO_ATTEMPT" >> "${SAYSO_NODE##*/}.txt"'


def example(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())


def scripts(by_node):
    """A maker's and an evaluator's script. By default a maker adds to NAME.txt, and all pass."""
    cases = "".join(f"{name}) {script}\n;;\n" for name, script in by_node.items())
    maker = f"case $SAYSO_NODE in\n{cases}*) {_WRITE_OWN_FILE} ;; esac"
    others = f"pass() {{ {_PASS}; }}\ncase $SAYSO_ANSWER:$SAYSO_NODE in\nchecks:*) pass ;;\n"
    others += "".join(f"*:{name}) {script}\n;;\n" for name, script in by_node.items())
    return maker, others + "*) pass ;; esac"


def writer(name, **more):
    """A node for the default maker."""
    file = f"{name}.txt"
    return {"goal": f"Write {file}", "writes": [file], "checks": [{"file": file}], **more}


def says(**answer):
    return f"cat <<'END'\n{json.dumps(answer)}\nEND\n"


def defect(path, severity="major", **more):
    found = {"verdict": "fail", "severity": severity, "path": path, "evidence": f"{path} is wrong"}
    return found | more
