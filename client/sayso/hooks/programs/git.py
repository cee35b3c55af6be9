"""git: what only reads, what can be undone, what loses work, and what reaches a remote."""

import os
import re
import shlex

from sayso.hooks import pushes
from sayso.hooks.concerns import Concern, SentBack, is_name
from sayso.hooks.lines import Line
from sayso.hooks.programs import catalogue
from sayso.hooks.pushes import Repository
from sayso.hooks.shell import ANYWHERE, Command, Directories, entered
from sayso.hooks.words import UNKNOWN, Arguments, has_glob, shown

_GLOBAL = "-C -c --git-dir --work-tree --namespace --config-env"
_VALUED = "-m -F -b -B -s -X --message --file --source --author --format --strategy --output"
_HARMLESS_SETTING = (
    r"(?is)((user|color|advice|log|status)\.[\w.]+|(commit|tag)\.gpgsign|core\.quotepath|diff\.renames"
    r"|init\.defaultbranch|pull\.rebase)(=.*)?|core\.(pager|editor)=(cat|true|:)?"
)
# These say where a push goes, which is measured with them in force.
_MEASURED_SETTING = r"(push\.(default|followtags|autosetupremote)|remote\.[^=]+\.push)=.*"
# Each with the first words that make it only read.
_LOOKING = {
    "config": "get list -l --get --get-all --get-regexp --list",
    "remote": "get-url show",
    "stash": "list show",
    "submodule": "status",
    "worktree": "list",
}
# Each with the options, or else the first operands, that make it run a program.
_RUNNING = {
    "apply": "--unsafe-paths",
    "bisect": "run",
    "clone": "-u -c --upload-pack --config --template",
    "grep": "-O --open-files-in-pager",
    "rebase": "-x --exec",
    "submodule": "foreach",
    **dict.fromkeys(("fetch", "pull", "ls-remote", "archive"), "--upload-pack --exec"),
}
# Likewise, what makes it throw work away.
_DISCARDING = {
    "branch": "-D -M -C -f --force",
    "checkout": "-f -p --force --ours --theirs --pathspec-from-file",
    "clean": "",
    "gc": "--prune",
    "reflog": "expire delete drop",
    "reset": "--hard --merge",
    "restore": "",
    "rm": "-f --force",
    "stash": "drop clear",
    "submodule": "deinit -f --force",
    "switch": "-f --force --discard-changes",
    "worktree": "-f --force",
}


def git(line: Line, name: str, command: Command) -> None:
    arguments = Arguments(command.words[1:], _GLOBAL, leading=True)
    verb, *words = arguments.operands or ["version"]
    options = command.words[1 : len(command.words) - len(arguments.operands)]
    here = entered(command.directories, *arguments.values("-C"))
    settings = arguments.values("-c --config-env --exec-path --git-dir --work-tree")
    harmless = f"{_HARMLESS_SETTING}|{_MEASURED_SETTING}" if verb == "push" else _HARMLESS_SETTING
    if not all(re.fullmatch(harmless, each) for each in settings):
        what = "Run git with settings that could make it do anything"
        line.concerns.append(Concern("exec", "git", what, vague=True))
        if verb != "push":
            line.moves("git")
    literal = len(here) == 1 and UNKNOWN not in "".join([*here, *options])
    repository = Repository(min(command.directories), options) if literal else None
    if words in (["--help"], ["-h"]):
        return
    if verb == "push":
        _push(line, command, repository, words)
    elif verb == "fetch":
        _fetch(line, repository, words)
        _local(line, verb, words, here)
    elif verb in ("merge", "pull"):
        _merge(line, verb, repository, words)
        _local(line, verb, words, here)
    elif verb in catalogue.GIT_READERS or verb in catalogue.GIT_LOCAL:
        _local(line, verb, words, here)
    elif repository and is_name(verb) and (alias := repository.setting(f"alias.{verb}")):
        start = alias[1:] if alias[0] == "!" else f"{shlex.join(['git', *options])} {alias}"
        where = ANYWHERE if alias[0] == "!" else command.directories
        line.read(f"{start} {shlex.join(words)}", where, in_order=command.in_order)
    else:
        line.ask_about(f"git {shown(verb)}", words)


def _push(line: Line, command: Command, repository: Repository | None, words: list[str]) -> None:
    arguments = Arguments(words, pushes.VALUED)
    if [option for option, _ in arguments.options] in (
        ["-n"],
        ["--dry-run"],
    ) and not arguments.vague:
        return
    line.pushes(command)
    if repository is None or UNKNOWN in "".join(words):
        raise SentBack(
            "A push is approved for its exact commit, so write out its directory, remote and "
            "branch, with no variables or substitutions."
        )
    if not (found := list(pushes.concerns(repository, arguments))):
        raise SentBack("Nothing here matches what this push names.")
    line.concerns += found
    if arguments.has("--receive-pack --exec"):
        line.concerns.append(Concern("exec", "git push", "Push through a program that it names"))


def _merge(line: Line, verb: str, repository: Repository | None, words: list[str]) -> None:
    """Pulling the branch's own upstream only brings it up to date. Pulling another is a merge."""
    arguments = Arguments(words, _VALUED)
    sources = arguments.operands[verb == "pull" :]
    keeps_up = verb == "pull" and (not sources or arguments.has("-r --rebase"))
    if keeps_up or words in (["--abort"], ["--quit"], ["--continue"]):
        return
    branch = "".join(repository.ask("branch", "--show-current")) if repository else "…"
    if verb == "merge" or sources != [branch]:
        target = f"{repository.name if repository else '…'}:{branch}"
        named = shown(", ".join(sources)) or "the upstream branch"
        line.concerns.append(Concern("merge", target, f"Merge {named} into {branch or 'HEAD'}"))


def _fetch(line: Line, repository: Repository | None, words: list[str]) -> None:
    """`git fetch . topic:main` fast-forwards main to another branch, as a merge would."""
    remote, *specs = Arguments(words).operands or [""]
    for spec in specs if remote == "." else ():
        source, _, branch = shown(spec).removeprefix("+").partition(":")
        if branch := branch.removeprefix("refs/heads/"):
            target = f"{repository.name if repository else '…'}:{branch}"
            line.concerns.append(Concern("merge", target, f"Merge {source} into {branch}"))


def _local(line: Line, verb: str, words: list[str], here: Directories) -> None:
    arguments = Arguments(words, _VALUED)
    lists = verb in ("branch", "tag", "remote") and not arguments.operands
    looks = "".join(words[:1]) in _LOOKING.get(verb, "").split()
    if not (verb in catalogue.GIT_READERS or looks or (lists and "upstream" not in str(words))):
        line.build(f"git {verb}", here)
    if _shows(arguments, _RUNNING.get(verb, "")) or (arguments.vague and verb in _DISCARDING):
        line.unknown(f"git {verb}", f"Run `git {verb}` with arguments that could do anything")
    elif _discards(verb, arguments, here):
        where = shown(" ".join(sorted(here)))
        line.concerns.append(Concern("delete", where, f"Discard work with `git {verb}`"))
    elif _configures(verb, arguments):
        line.concerns.append(Concern("settings", f"git {verb}", "Change git's settings"))
    named = {"clone": arguments.operands[1:][-1:], "init": arguments.operands}.get(verb, [])
    if verb == "worktree" and _shows(arguments, "add move"):
        named = arguments.operands[1:2] if _shows(arguments, "add") else arguments.operands[1:]
    moved = arguments.operands if verb in ("mv", "rm") else []
    if verb in ("archive", "format-patch"):
        named = Arguments(words, "-o --output-directory").values("-o --output-directory")
    line.write([*arguments.values("--output"), *named, *moved], here)


def _shows(arguments: Arguments, signs: str) -> bool:
    return arguments.has(signs) or "".join(arguments.operands[:1]) in signs.split()


def _discards(verb: str, arguments: Arguments, here: Directories) -> bool:
    if verb == "clean":
        return not Arguments(arguments.words, "-e --exclude").has("-n --dry-run")
    if verb == "restore":
        return arguments.has("-W --worktree") or not arguments.has("-S --staged")
    # With a starting point, these move a branch as `git branch -f` does.
    resets = verb in ("checkout", "switch") and arguments.has("-B -C")
    if resets and len(arguments.operands) > (verb == "switch"):
        return True
    if verb == "checkout" and not arguments.has("-b -B"):
        names = arguments.operands
        paths = [n for n in names if has_glob(n) or n.startswith(":")]
        paths += [n for n in names for place in here if os.path.lexists(os.path.join(place, n))]
        if paths or len(names) > 1 or "--" in arguments.words:
            return True
    return _shows(arguments, _DISCARDING.get(verb, ""))


def _configures(verb: str, arguments: Arguments) -> bool:
    if verb == "remote":
        return _shows(arguments, "set-url rename remove rm --mirror")
    if verb != "config" or _shows(arguments, _LOOKING[verb]):
        return False
    edits = _shows(arguments, "edit -e --edit --unset-all --remove-section --rename-section")
    if len(arguments.operands) < 2 and not (edits or arguments.vague):
        return False
    name = next((word for word in arguments.operands if word != "set"), "")
    return bool(arguments.options) or not re.fullmatch(_HARMLESS_SETTING, name)
