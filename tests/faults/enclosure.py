"""Private namespaces for one trial. It can see and signal only its own processes, all of which die
with it, it has a loopback of its own, and the disk that it fills is a small tmpfs.

Run as a program, this is the step between the two `unshare`s, which alone has privileges there."""

import ctypes
import fcntl
import os
import socket
import struct
import sys

_SET_FLAGS, _UP = 0x8914, 1
# PostgreSQL will not start as root, which is what the outer namespace makes of anyone.
_AS_NOBODY = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]


def wrap(command, disk, megabytes):
    spaces = ["--user", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--mount-proc"]
    step = [sys.executable, "-P", __file__, disk, str(megabytes)]
    dies_with_caller = ["setpriv", "--pdeathsig=KILL"]
    return [*dies_with_caller, "unshare", *spaces, "--kill-child", *step, *_AS_NOBODY, *command]


def _enter(disk, megabytes, *command):
    mount = ctypes.CDLL(None, use_errno=True).mount
    if mount(b"faults", os.fsencode(disk), b"tmpfs", 0, f"size={megabytes}m".encode()):
        raise OSError(ctypes.get_errno(), f"No tmpfs can be mounted at {disk}")
    with socket.socket() as link:
        fcntl.ioctl(link, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    trial = os.spawnvp(os.P_NOWAIT, command[0], command)
    # This is process 1, so whatever a killed process leaves behind becomes its child.
    while (ended := os.wait())[0] != trial:
        pass
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(_enter(*sys.argv[1:]))
