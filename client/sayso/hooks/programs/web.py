"""Programs that make HTTP requests. Fetching is reading, and anything else is sending."""

import re

from sayso.hooks.concerns import Concern
from sayso.hooks.lines import Line
from sayso.hooks.shell import Command
from sayso.hooks.words import Arguments, last_part, shown

_SAVING = {
    "curl": "-o -D -c --output --output-dir --dump-header --cookie-jar",
    "wget": "-O -o -P --output-document --output-file --directory-prefix",
}
_SENDING = {
    "curl": "-d -F -T -K -Q --data-ascii --data-binary --data-raw --data-urlencode --json "
    "--form-string --upload-file --config --quote --mail-rcpt --expand-data",
    "wget": "-e --post-data --post-file --body-data --body-file --execute",
}
_METHOD = "-X --request --method"
_VALUED = {"curl": "-H -A -u -w -m --header --user --max-time", "wget": "--header"}


def fetch(line: Line, name: str, command: Command) -> None:
    arguments = Arguments(command.words[1:], f"{_SAVING[name]} {_METHOD} {_VALUED[name]}")
    hosts = re.findall(r"://(?:[^/@\s]*@)?([^/?#\s]+)", " ".join(arguments.operands))
    _request(line, name, arguments, _SENDING[name], " ".join(hosts) or name)
    saved = [path for path in arguments.values(_SAVING[name]) if path != "-"]
    if arguments.has("-O --remote-name") if name == "curl" else not arguments.has("-O -P"):
        saved += [last_part(url) or "." for url in arguments.operands]
    line.write(saved, command.directories)


def github_api(line: Line, name: str, command: Command) -> None:
    arguments = Arguments(command.words[2:], f"{_METHOD} -H -q -t --header --jq --template")
    target = " ".join([name, *arguments.operands[:1]])
    _request(line, name, arguments, "-f -F --field --raw-field --input", target)


def _request(line: Line, name: str, arguments: Arguments, sending: str, target: str) -> None:
    methods = {method.upper() for method in arguments.values(_METHOD)}
    if arguments.has(sending) or methods - {"GET", "HEAD"}:
        kind = "delete" if "DELETE" in methods else "send"
        line.concerns.append(Concern(kind, shown(target), f"Send a request to {shown(target)}"))
    elif arguments.vague:
        line.unknown(name, f"Run {name} with arguments that are only known when it runs")
