"""The worker process: `python -m heartmesh.jobs.worker` runs the job on its standard input.

It answers in lines of ASCII JSON, each starting with `MARK`, since libraries print to the same stream.
"""

import json
import sys

from heartmesh.core.errors import Refusal
from heartmesh.jobs.biventricle import BiventricleJob
from heartmesh.jobs.whole_heart import WholeHeartJob

MARK = "heartmesh-worker:"
JOBS = {job.__name__: job for job in (WholeHeartJob, BiventricleJob)}


def _send(**message: object) -> None:
    print(f"\n{MARK}{json.dumps(message)}", flush=True)


def main() -> None:
    request = json.loads(sys.stdin.readline())
    try:
        JOBS[request["job"]](**request["fields"]).run(lambda stage, fraction: _send(progress=[stage, fraction]))
    except Refusal as refusal:
        _send(refusal=[refusal.cause, refusal.remedy])
    else:
        _send(done=True)


if __name__ == "__main__":
    main()
