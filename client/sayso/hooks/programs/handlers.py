"""Every program that the hook understands, by name."""

from sayso.hooks.lines import SCRIPT, Handler
from sayso.hooks.programs import builds, catalogue, editors, files, git, launchers, packages, web

_GROUPS: list[tuple[Handler, list[str]]] = [
    (files.plain, [*catalogue.READERS, *catalogue.WRITERS]),
    (files.declare, ["declare", "export", "local", "read", "readonly", "typeset", "unset"]),
    (files.remove, ["rimraf", "rm", "shred", "unlink"]),
    (files.copy, ["cp", "install", "ln", "mv"]),
    (files.rsync, ["rsync"]),
    (files.find, ["find"]),
    (editors.sed, ["sed"]),
    (editors.awk, ["awk", "gawk", "mawk"]),
    (files.apply_patch, ["apply_patch"]),
    (files.dd, ["dd"]),
    (files.uniq, ["uniq", "xxd"]),
    (web.fetch, ["curl", "wget"]),
    (web.github_api, ["gh api"]),
    (git.git, ["git"]),
    (builds.builder, [*catalogue.BUILDERS]),
    (builds.tasks, [*catalogue.TASK_RUNNERS]),
    (builds.subcommand, [*catalogue.SUBCOMMANDS]),
    (packages.manager, ["bun", "npm", "pnpm", "yarn"]),
    (packages.several, ["npm-run-all", "run-p", "run-s"]),
    (launchers.wrapper, [*catalogue.WRAPPERS]),
    (launchers.shell, [*catalogue.SHELLS, "eval", "source", "."]),
    (launchers.interpreter, [*catalogue.INTERPRETERS]),
    (launchers.executable, [SCRIPT]),
]
HANDLERS = {name: handler for handler, names in _GROUPS for name in names}
