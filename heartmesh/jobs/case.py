"""One case of a batch, as a thread of this machine or of a Dask worker runs it."""

import hashlib
import json
import logging
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.core.errors import Refusal
from heartmesh.formats.cohorts import biventricle_input, whole_heart_input
from heartmesh.formats.folders import discard_staged, read_report, remove_result
from heartmesh.formats.names import files_under
from heartmesh.jobs.biventricle import BiventricleJob
from heartmesh.jobs.failures import foreseen
from heartmesh.jobs.process import Worker
from heartmesh.jobs.whole_heart import WholeHeartJob

_NEVER = threading.Event()
_RAW = (".raw", ".zraw", ".raw.gz")


@dataclass(frozen=True)
class Outcome:
    """`status` is "done", "kept" for a case that an earlier run finished, or "failed"."""

    name: str
    status: str
    cause: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class Case:
    """`options` are fields of the job, and `settings` says all that shapes a result but the input."""

    name: str
    job: str
    source: str
    out: str
    options: dict[str, Any]
    settings: dict[str, Any]
    overwrite: bool

    def run(self, cancelled: threading.Event = _NEVER) -> Outcome:
        """A worker process does the work, so that a crash ends this case alone. It then gets a second try."""
        if self.settings["heartmesh_version"] != heartmesh.__version__ or not Path(self.source).parent.is_dir():
            raise RuntimeError(f"a worker has heartmesh {heartmesh.__version__}, or does not see {self.source}")
        for is_last in (False, True):
            worker = None
            try:
                if self._is_finished(job := self._job()):
                    return Outcome(self.name, "kept")
                worker = Worker.claimed(is_single_threaded=True)
                worker.run(job, lambda message: None, cancelled)
                return Outcome(self.name, "done")
            except Refusal as refusal:
                if is_last or worker is None or worker.is_usable:
                    return self._failed(refusal.cause, refusal.remedy, is_refused=worker is None or worker.is_usable)
                logging.getLogger("heartmesh").info("Trying %s again: %s", self.name, refusal)
            except OSError as error:
                return self._failed(*foreseen(error) or ("", ""), is_refused=False)
            finally:
                if worker is not None and worker.is_usable:
                    worker.release()
        raise AssertionError

    def _job(self) -> WholeHeartJob | BiventricleJob:
        source = Path(self.source)
        fields: dict[str, Any] = self.options | {"out": self.out, "overwrite": self.overwrite}
        if self.job == "biventricle":
            views = biventricle_input(source)
            key = self._key([file for view in views for file in view])
            return BiventricleJob([[*map(str, view)] for view in views], batch_key=key, **fields)
        first, *others = inputs = whole_heart_input(source, labelled=self.options["labels"] is not None)
        return WholeHeartJob(str(first), frames=[*map(str, others)], batch_key=self._key(inputs), **fields)

    def _key(self, inputs: list[Path]) -> str:
        """It changes with the settings, and with any input file's name, size or date."""
        files = [file for each in inputs for file in (files_under(each) if each.is_dir() else [each])]
        detached = (file.with_suffix(end) for file in files if file.suffix.lower() in (".mhd", ".nhdr") for end in _RAW)
        files += list(filter(Path.exists, detached))
        stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
        return hashlib.sha256(json.dumps([self.settings, stamps], sort_keys=True).encode()).hexdigest()[:16]

    def _is_finished(self, job: WholeHeartJob | BiventricleJob) -> bool:
        out = Path(self.out)
        with suppress(Refusal, KeyError, TypeError):
            report = read_report(out)
            return report["batch_key"] == job.batch_key and all((out / name).is_file() for name in report["files"])
        return False

    def _failed(self, cause: str, remedy: str, *, is_refused: bool) -> Outcome:
        out = Path(self.out)
        discard_staged(out)
        if self.overwrite and is_refused:
            remove_result(out)
        with suppress(OSError):
            out.rmdir()
        return Outcome(self.name, "failed", cause, remedy)
