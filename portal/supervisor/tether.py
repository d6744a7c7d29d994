"""Runs a module, as `python -m` does, until the parent is gone, even if the parent was killed outright."""

import os
import runpy
import signal
import sys
import threading
import time

SECONDS_TO_FINISH = 5


def end_with_parent() -> None:
    os.read(0, 1)  # The parent never writes, so this returns when its end of the pipe closes.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_FINISH + 1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
