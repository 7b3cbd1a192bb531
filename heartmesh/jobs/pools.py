"""Where a batch's cases run: in processes of this machine, or on a Dask cluster. Outcomes come as the cases end."""

import os
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress
from heartmesh.core.threads import core_count
from heartmesh.jobs.case import Case, Outcome
from heartmesh.jobs.process import Worker

_BYTES_A_WORKER = 2 * 2**30
_CONNECT_SECONDS = 15


def default_workers() -> int:
    """One for each core that this process may use, as far as the memory goes."""
    if not hasattr(os, "sysconf"):
        return min(core_count(), 4)
    return max(min(core_count(), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // _BYTES_A_WORKER), 1)


def run_here(cases: Sequence[Case], workers: int) -> Generator[Outcome]:
    cancelled, pool = threading.Event(), ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(case.run, cancelled) for case in cases]):
            yield future.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        Worker.dismiss_warm(single_threaded=True)


def run_on_dask(cases: Sequence[Case], scheduler: str, progress: Progress) -> Generator[Outcome]:
    """`scheduler` is an address or a scheduler file. Dask gives a dead worker's cases to the others."""
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise Refusal("--scheduler needs Dask.", "Install it: `pip install distributed`.") from error
    where = {"scheduler_file": scheduler} if Path(scheduler).is_file() else {"address": scheduler}
    try:
        client = distributed.Client(timeout=_CONNECT_SECONDS, set_as_default=False, **where)
    except (OSError, ValueError) as error:
        raise Refusal(f"No Dask scheduler answers at {scheduler} ({error}).", "Check the address.") from error
    with client:
        if not client.nthreads():
            progress("Waiting for the cluster's workers", 0.0)
        futures = dict(zip(client.map(Case.run, cases, pure=False), cases, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            case = futures.pop(future)  # Dask would compute a held result again if its worker died
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield Outcome(case.name, "failed", "Several Dask workers died on it.", "Give them more memory.")
            except Exception as error:
                remedy = (
                    "Check that it is running, with heartmesh on the scheduler and on every worker. Then repeat this."
                )
                raise Refusal(f"The cluster failed ({type(error).__name__}: {error}).", remedy) from error
