"""Running a planned job in another process, on this machine or on a cluster's node."""

import itertools
import logging
import os
import pickle
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cloudpickle
import torch
from filelock import FileLock

from umg.cache.locks import try_lock
from umg.errors import describe
from umg.experiment.job import Job
from umg.experiment.sweep import attempt
from umg.training.allocator import reuse_freed_memory
from umg.training.stopping import exit_by, ignore_stops


@dataclass(frozen=True)
class StoredJobs:
    """Jobs in a private folder. A launcher sends only this and a number, however many there are."""

    folder: Path
    pooled: bool  # the jobs share this machine
    threads: int
    search_path: list[str]

    def cancel(self) -> None:
        (self.folder / "cancelled").touch()

    def run(self, config: Mapping[str, int]) -> list[str]:
        """Returns the job's failure, if it fails."""
        _set_up_process()
        sys.path += [entry for entry in self.search_path if entry not in sys.path]
        try:
            job: Job = pickle.loads((self.folder / f"{config['job']}.pickle").read_bytes())
        except Exception as error:
            return [f"Job {config['job'] + 1} could not be started: {describe(error)}"]
        return self._run_in_pool(job) if self.pooled else attempt(job)

    def _run_in_pool(self, job: Job) -> list[str]:
        # Sums are split by thread, so another number of them would give other results.
        torch.set_num_threads(self.threads)
        if job.hardware.accelerator == "cuda":
            claim_gpu(self.folder, _visible_gpus())
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, exit_by)
            return [] if (self.folder / "cancelled").exists() else attempt(job)
        except (KeyboardInterrupt, SystemExit):
            return []  # joblib would kill the other jobs while they save
        finally:
            ignore_stops()


def store(jobs: Sequence[Job], folder: Path, pooled: bool) -> StoredJobs:
    folder.mkdir(mode=0o700, parents=True)
    for number, job in enumerate(jobs):
        (folder / f"{number}.pickle").write_bytes(cloudpickle.dumps(job))
    # A user's detector may lie in the current folder.
    search_path = [str(Path(entry).absolute()) for entry in sys.path]
    return StoredJobs(folder, pooled, torch.get_num_threads(), search_path)


_claimed: list[FileLock] = []


def claim_gpu(folder: Path, gpus: Sequence[str]) -> None:
    """Give this process a GPU for life, before CUDA starts. They are shared only if too few."""
    slots = itertools.count()
    while not _claimed:
        if lock := try_lock(folder / f"slot-{(slot := next(slots))}.lock"):
            _claimed.append(lock)
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]


def _visible_gpus() -> list[str]:
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",") if named else list(map(str, range(torch.cuda.device_count())))


@cache
def _set_up_process() -> None:
    reuse_freed_memory()
    log, console = logging.getLogger("umg"), logging.StreamHandler()
    console.setLevel(logging.INFO)
    log.setLevel(logging.DEBUG)
    log.addHandler(console)
