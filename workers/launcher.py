"""The first program inside a sandbox: launcher.py CHANNEL PORT TASKS COMMAND…

It runs with nothing but the standard library, and is gone before the command starts.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import resource
import sys


def main(channel: int, port: int, tasks: int, command: list[str]) -> None:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(1024)
    outside = _socket.socket(fileno=channel)
    descriptor = listener.fileno().to_bytes(4, sys.byteorder)
    outside.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    outside.close()
    listener.close()
    # The worker enforces the real limits. This only slows a fork bomb between two of its looks.
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    resource.setrlimit(resource.RLIMIT_NPROC, (tasks if hard < 0 else min(tasks, hard),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"Cannot execute {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
