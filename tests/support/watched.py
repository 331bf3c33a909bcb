"""The margrave command, with every task noted as it starts, and held or made to misbehave on request.

    python -m tests.support.watched FOLDER ARGUMENT...

FOLDER/started gains a line for each attempt. FOLDER/traps is a JSON object that gives, by a round's path, what happens
to its first task: "hold" keeps it until the trap is gone, and "kill" ends the process. With a file FOLDER/twice, every
message is sent twice. ADDED_SECONDS in the environment makes every task that much longer.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import margrave

margrave.__version__ = os.environ.get("PRETENDED_VERSION", margrave.__version__)


def main(folder, arguments):
    from margrave.algorithms.threads import checkpoint
    from margrave.cli.main import main
    from margrave.workers import app, execute

    call_task, wake, report = execute.call_task, app.Broker.wake, app.Broker.report

    def trap(place):
        return place.position == 0 and json.loads((folder / "traps").read_text()).get(place.path)

    def watched(task, values, load, place, deadline):
        with (folder / "started").open("a") as log:
            log.write(f"{place.path} {place.position} {os.getpid()}\n")
        if trap(place) == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        while trap(place) == "hold":
            checkpoint()
            time.sleep(0.01)
        time.sleep(float(os.environ.get("ADDED_SECONDS", 0)))
        return call_task(task, values, load, place, deadline)

    def repeated(send):
        return lambda *values: [send(*values) for _ in range(1 + (folder / "twice").exists())]

    execute.call_task, app.Broker.wake, app.Broker.report = watched, repeated(wake), repeated(report)
    main(arguments, prog_name="margrave")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
