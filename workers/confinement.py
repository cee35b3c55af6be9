"""`sayso confine`: a person's own agent, in their own directory, with Sayso's home out of sight."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pexpect

from ledger import home
from sayso import config
from sayso.errors import SaysoError
from workers import bubblewrap, toolchains
from workers.git import GitFailed, git_line

# Each CLI's own sign-in and history, in the person's home.
_STATE = {
    "claude": (".claude", ".claude.json"),
    "codex": (".codex",),
    "gemini": (".gemini",),
    "opencode": (".config/opencode", ".local/share/opencode", ".local/state/opencode"),
    "cursor-agent": (".cursor", ".config/cursor"),
    "agent": (".cursor", ".config/cursor"),
}
_ETC = ("resolv.conf", "hosts", "services", "terminfo", "gitconfig", "ca-certificates")
_WITHHELD = (
    *("DATABASE_URL", "REDIS_URL", "SAYSO_HOME", "SAYSO_GITHUB_TOKEN", "PGPASSWORD"),
    *("DISPLAY", "TMPDIR"),
)


def run(command: Sequence[str]) -> int:
    """Returns the command's exit status."""
    if (found := shutil.which(command[0])) is None:
        raise SaysoError(f"{command[0]} is not on the PATH.")
    program, here = Path(found).absolute(), Path.cwd()
    top, git_dir = _repository(here)
    if Path.home().is_relative_to(top):
        raise SaysoError(
            "Run this in a project's folder. From here, your whole home would be writable."
        )
    toolchain = toolchains.find(top)
    env = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    folders = [
        *(prefix / "bin" for prefix in toolchain.prefixes),
        *(at.parent for _, at in toolchain.programs),
    ]
    env["PATH"] = os.pathsep.join([*map(str, folders), env.get("PATH", os.defpath)])
    state = [_make_state(name) for name in _STATE.get(program.name, ())]
    # A project's own program, such as its environment's Python, must keep the name that it has.
    program = program if program.is_relative_to(top) else program.resolve()
    # Git runs what its settings and hooks name, the next time that the person uses it outside.
    # As a mount of its own, .git cannot be moved aside and replaced.
    write = [top, git_dir, *state]
    read = [git_dir / "config", git_dir / "hooks", *filter(Path.is_file, [top / ".git"])]
    read += [Path.home() / ".gitconfig", config.path(), *{Path(sys.prefix)} - {toolchains.SYSTEM}]
    # The agent's hook imports this, which an editable install keeps outside the environment.
    read += [path for path in [Path(config.__file__).parent] if not path.is_relative_to(top)]
    read += [Path("/etc", name) for name in _ETC]
    read += [
        *toolchain.prefixes,
        *(at for _, at in toolchain.programs),
        *([] if program.is_relative_to(top) else [toolchains.installation(program)]),
    ]
    arguments = [
        *bubblewrap.system(),
        "--share-net",
        "--tmpfs",
        "/tmp",
        "--tmpfs",
        str(Path.home()),
    ]
    arguments += bubblewrap.showing(filter(Path.exists, read), write=filter(Path.exists, write))
    inside = ["--chdir", str(here), "--", "env", "--default-signal", str(program), *command[1:]]
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return subprocess.run([*arguments, "--new-session", *inside], env=env).returncode
    return _in_own_terminal([*arguments, *inside], env)


def _repository(here: Path) -> tuple[Path, Path]:
    """The top of the work tree, and git's folder for it. Outside a repository, just `here`."""
    try:
        asked = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]
        top, git_dir = map(Path, git_line(here, *asked, as_operator=True).split("\n"))
    except GitFailed:
        return here, here / ".git"
    (git_dir / "hooks").mkdir(exist_ok=True)
    return top, git_dir


def _make_state(name: str) -> Path:
    """It must exist to be shown, or a first sign-in would be saved to nowhere."""
    path = Path.home() / name
    if not path.exists():
        home.write(path, "{}") if path.suffix == ".json" else path.mkdir(0o700, parents=True)
    return path


def _in_own_terminal(command: list[str], env: dict[str, str]) -> int:
    """Given the person's terminal, it could type commands for their shell to run after it."""
    child = pexpect.spawn(
        command[0], command[1:], env=env, dimensions=_size(), preexec_fn=_leave_keys_to_the_agent
    )
    signal.signal(signal.SIGWINCH, lambda *_: child.setwinsize(*_size()))
    child.interact(escape_character=None)
    child.wait()
    return child.exitstatus if child.exitstatus is not None else 128 + (child.signalstatus or 0)


def _leave_keys_to_the_agent() -> None:
    """Ctrl-C reaches bubblewrap too, which would end the agent. `env` undoes this inside."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)


def _size() -> tuple[int, int]:
    columns, lines = os.get_terminal_size()
    return lines, columns
