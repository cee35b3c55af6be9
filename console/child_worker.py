"""The worker that `sayso serve` keeps beside it."""

import logging
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
from django.conf import settings

logger = logging.getLogger(__name__)
_COMMAND = [sys.executable, "-P", "-m", "sayso", "worker", "--child"]
# Less than the worker gives itself, so that what it started can still be found and killed.
_LAST_SECONDS = 20


class ChildWorker:
    """Inside the block, a worker that exits is replaced. After it, the worker has given its jobs
    back, or else been killed with all that it started. If this process is killed instead, the
    worker sees its stdin close."""

    def __enter__(self) -> None:
        self._over = threading.Event()
        self._starting = threading.Lock()
        self._start()
        threading.Thread(target=self._keep, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._over.set()
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            self._child.wait(settings.SAYSO_DRAIN_SECONDS + _LAST_SECONDS)
        with suppress(psutil.NoSuchProcess):
            # Frozen, it cannot start another process between the listing and the killing.
            self._process.suspend()
            family = [*self._process.children(recursive=True), self._process]
            for process in family:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(family, timeout=3)

    def _start(self) -> None:
        self._child = subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, process_group=0)
        self._process = psutil.Process(self._child.pid)

    def _keep(self) -> None:
        while True:
            with self._child as child:
                status = child.wait()
            if self._over.wait(2):
                return
            logger.warning("The worker exited with %s; starting another.", status)
            with self._starting:
                if not self._over.is_set():
                    self._start()
