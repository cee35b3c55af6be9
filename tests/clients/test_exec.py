import hashlib
import signal
import subprocess

import pytest

from tests.support.services import eventually
from tests.support.site import Site

pytestmark = pytest.mark.postgres


@pytest.fixture
def start(tmp_path):
    def start(*arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [Site.program, "exec", *arguments]
        return subprocess.Popen(command, cwd=tmp_path, text=True, **pipes, **options)

    return start


def test_it_runs_the_exact_command_after_approval(console, start, tmp_path):
    (tmp_path / "plan.out").write_text("plan")
    argv = ["sh", "-c", 'cat; echo "$0"; touch ran; exit 3', "$(a) --kind b"]
    process = start("--kind", "deploy", "--attach", "plan.out", "--reason", "Due", "--", *argv)
    [gate] = console.pending()
    assert gate["action"]["params"] == {
        "argv": argv,
        "cwd": str(tmp_path),
        "files": {"plan.out": "sha256:" + hashlib.sha256(b"plan").hexdigest()},
    }
    assert not (tmp_path / "ran").exists()
    console.approve()
    out, _ = process.communicate("in\n")
    assert (process.returncode, out) == (3, "in\n$(a) --kind b\n")
    assert console.gates()[0]["outcome"] == {"status": "failed", "detail": "Exit status 3"}


def test_a_file_that_changed_stops_it(console, start, tmp_path):
    (tmp_path / "plan.out").write_text("plan")
    process = start("--attach", "plan.out", "--", "touch", "ran")
    console.pending()
    (tmp_path / "plan.out").write_text("another")
    console.approve()
    assert "plan.out changed" in process.communicate()[1]
    assert (process.returncode, console.states()) == (77, [("withdrawn", None)])
    assert not (tmp_path / "ran").exists()


def test_its_own_word_for_the_kind_does_not_get_it_allowed(console, start, tmp_path):
    process = start("--kind", "read", "--", "touch", "ran")
    console.reject("Not \x1b[31mnow")
    assert "rejected by ben: Not <U+001B>[31mnow" in process.communicate()[1]
    assert (process.returncode, (tmp_path / "ran").exists()) == (77, False)
    assert start("--", "echo", "hello").communicate() == ("hello\n", "")


def test_a_signal_reaches_the_command_and_is_reported(console, start, tmp_path):
    process = start("--", "sh", "-c", "touch started; exec cat")
    console.approve()
    eventually((tmp_path / "started").exists)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    process.communicate()
    assert console.states() == [("redeemed", "failed")]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--", "touch", "ran"], "No Sayso server answered"),
        (["--", "no-such-program"], "There is no program"),
        (["--attach", ".", "--", "touch", "ran"], "is not a file"),
    ],
)
def test_it_says_why_it_may_not_run(start, no_server, bare_env, tmp_path, arguments, why):
    process = start(*arguments, env=bare_env | no_server)
    assert why in process.communicate()[1]
    assert (process.returncode, (tmp_path / "ran").exists()) == (77, False)
