"""The program of a worker that `ProcessPool` starts. It stops on SIGTERM, and dies with its parent."""

import ctypes
import gc
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from softstep.cluster.job import JobRunner
from softstep.cluster.supervisor import EVERY_S
from softstep.cluster.tuning import tune_process

_PR_SET_PDEATHSIG = 1


def main(handle: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # which holds even if this process is frozen
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    os.set_inheritable(handle, False)
    line, sending = Connection(handle), threading.Lock()

    def heartbeat() -> None:
        try:
            with sending:
                line.send(runner.heartbeat())
        except OSError:  # the parent is gone
            os._exit(1)

    def keep_beating() -> None:
        while not done.wait(EVERY_S):
            heartbeat()

    try:
        runner, done = JobRunner(line.recv(), heartbeat), threading.Event()
    except (EOFError, OSError):
        return
    signal.signal(signal.SIGTERM, lambda *_: runner.stop())
    tune_process()
    gc.freeze()
    threading.Thread(target=keep_beating, daemon=True).start()
    runner.work()
    done.set()
    heartbeat()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
