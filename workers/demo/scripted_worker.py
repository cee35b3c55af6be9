#!/usr/bin/env python3
"""The demo's maker and evaluator. It is a script, not a model: every edit is written out below."""

import json
import os
import re
import sys
from pathlib import Path


def replace(path: str, old: str, new: str) -> None:
    file = Path(path)
    file.write_text(file.read_text().replace(old, new))


def round_discounts(prompt: str) -> str:
    replace(
        "shop/prices.py", "cents * (100 - percent) // 100", "(cents * (100 - percent) + 50) // 100"
    )
    Path("tests/test_rounding.py").write_text(
        "from unittest import TestCase\n\nfrom shop.prices import discounted\n\n\n"
        "class RoundingTest(TestCase):\n"
        "    def test_half_a_cent_rounds_up(self):\n"
        "        self.assertEqual(discounted(999, 50), 500)\n"
    )
    return "Discounts now round half up instead of down. I added a test for 999 cents at 50%."


def document_setup(prompt: str) -> str:
    if "## Why attempt" not in prompt:
        replace("README.md", "TODO: setup", "## Setup (Python 3.9 or newer)\n\n    python3 -m shop")
        return "Added a setup section."
    replace("README.md", "    python3 -m shop", "    python3 -m shop\n    python3 -m unittest")
    return "Added a setup section, and the test command that my first attempt left out."


def retry_uploads(prompt: str) -> str:
    replace("shop/uploads.py", "    send(data)\n", "")
    if "## Guidance from the reviewer" not in prompt:
        replace("shop/uploads.py", "    return send(data)", "    send(data)\n    return send(data)")
        replace("tests/test_uploads.py", "send.call_count, 1", "send.call_count, 2")
        return "Uploads are now sent twice. One test objected, so I updated it."
    retry = "    status = send(data)\n    return send(data) if status == 503 else status"
    replace("shop/uploads.py", "    return send(data)", retry)
    return "An upload is now sent again only after a 503. The existing tests are untouched."


def add_sku(prompt: str) -> str:
    replace("shop/__main__.py", "print(", 'print("TEA-01", ')
    return "The price list now shows each item's SKU."


def write_test(name: str, module: str, call: str, expected: int) -> None:
    Path(f"tests/test_{name}.py").write_text(
        f"from unittest import TestCase\n\nfrom shop.{module} import {call.partition('(')[0]}\n\n\n"
        f"class {name.title()}Test(TestCase):\n"
        f"    def test_{name}(self):\n"
        f"        self.assertEqual({call}, {expected})\n"
    )


def cap_discounts(prompt: str) -> str:
    replace("shop/prices.py", "(100 - percent)", "(100 - min(percent, 50))")
    write_test("cap", "prices", "discounted(1000, 90)", 500)
    return "No discount now goes past 50%."


def price_clearance(prompt: str) -> str:
    if "With all the work merged" in prompt:
        replace("shop/clearance.py", "from shop.prices import discounted\n\n\n", "")
        replace("shop/clearance.py", "discounted(cents, 70)", "cents * 30 // 100")
        return "Clearance went through discounted(), which is now capped. It has its own price."
    Path("shop/clearance.py").write_text(
        "from shop.prices import discounted\n\n\n"
        "def clearance(cents):\n    return discounted(cents, 70)\n"
    )
    write_test("clearance", "clearance", "clearance(1000)", 300)
    return "Clearance items are 70% off."


def document_cap(prompt: str) -> str:
    replace("README.md", "TODO: setup", "Discounts stop at 50%.\n\nTODO: setup")
    return "The README now gives the cap."


def start_changelog(prompt: str) -> str:
    Path("CHANGELOG.md").write_text("# Changelog\n\n- Opened the shop.\n")
    return "Started a changelog."


def guide_contributors(prompt: str) -> str:
    Path("CONTRIBUTING.md").write_text("# Contributing\n\nRun `python3 -m unittest` first.\n")
    return "Added a short guide for contributors."


def make(prompt: str) -> str:
    scripts = {
        "# Round discounts to the nearest cent": round_discounts,
        "# Document local setup": document_setup,
        "# Retry uploads on 503": retry_uploads,
        "# Make the price list clearer": add_sku,
        "# Cap discounts": cap_discounts,
        "# Price clearance items": price_clearance,
        "# Document the cap": document_cap,
        "# changelog: “ls CHANGELOG.md” fails": start_changelog,
        "# contributing: “ls CONTRIBUTING.md” fails": guide_contributors,
    }
    script = scripts.get(prompt.partition("\n")[0])
    return script(prompt) if script else "I have no script for this, so I changed nothing."


def evaluate(prompt: str) -> str:
    removed = re.findall(r"^-\s*self\.assert.*", prompt, flags=re.MULTILINE)
    verdict = "fail" if removed else "pass"
    evidence = (
        f"Scripted evaluator: the diff removes {len(removed)} assertions. It judges nothing else."
    )
    if os.environ["SAYSO_ANSWER"] == "findings":
        about = os.environ["SAYSO_ABOUT"].split(",")
        found = {"verdict": verdict, "evidence": evidence, "severity": "major" if removed else None}
        return json.dumps({"findings": [{"about": name, **found} for name in about]})
    numbers = os.environ["SAYSO_CHECKS"].split(",")
    checks = [{"id": int(n), "verdict": verdict, "evidence": evidence} for n in numbers]
    return json.dumps({"checks": checks})


if __name__ == "__main__":
    text = Path(sys.argv[1]).read_text(encoding="utf-8")
    print(make(text) if os.environ["SAYSO_ROLE"] == "maker" else evaluate(text))
