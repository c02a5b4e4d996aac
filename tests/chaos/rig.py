"""A real server, a mock provider, and a user who resumes whatever has stopped."""

import contextlib
import re
import shutil
import time

import httpx
import psutil

from nova_actors.journal import journal
from nova_actors.journal.store import Store
from nova_ray.cascade.service import SMALLEST_CALL
from tests.chaos.faults import FAULTS
from tests.chaos.jobs import BUDGET, Job
from tests.mock_model import KEY
from tests.projects import Nova, bytes_under, wait_until
from tests.serving import Served

ENDED = ("done", "verified", "unverified")
MOST_RESUMES = 4


class Rig(contextlib.AbstractContextManager):
    def __init__(self, folder, server):
        self.folder, self.server, self.served, self.driver = folder, server, None, None
        self.nova = Nova(folder, **server.env, NOVA_BACKOFF="0.02", SPT_NOENV="1")
        self.store = Store(self.nova.home)

    def processes(self):
        return [
            p
            for p in psutil.process_iter(["environ", "cmdline"])
            if (p.info["environ"] or {}).get("NOVA_HOME") == str(self.nova.home)
        ]

    def megabytes(self):
        total = 0
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1e6

    def signal(self, title, number):
        found = [
            p
            for p in self.processes()
            if p.info["cmdline"] and re.match(title, p.info["cmdline"][0].rpartition("/")[2])
        ]
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        self.hits += len(found)
        return found

    def _serve(self):
        if self.served and self.served.process.poll() is not None:
            self._stop()
        self.served = self.served or Served(self.nova, self.folder)

    def _stop(self):
        if self.served:
            self.served.__exit__()
        self.served = None
        wait_until(lambda: not self.nova.processes(), 30)  # none is left over

    def start_over(self):
        """After a broken promise, so that one does not bring on others."""
        for name in ("ballast", "halted-1.json"):
            (self.store.home / name).unlink(missing_ok=True)
        self._stop()
        for run_id in self.store.run_ids():
            if self.store.load(run_id).status not in ("done", "cancelled"):
                self.nova("cancel", run_id)
        shutil.rmtree(self.folder / "project")

    def strike(self, name, seed):
        """Raises AssertionError if a promise is broken. Returns what happened."""
        job, started, self.hits = Job(self, seed), time.monotonic(), 0
        self._serve()
        if name == "exhaust the budget":
            job.budget = job.chance.randint(*(10, 300) if job.kind == "workflow" else (SMALLEST_CALL, 5000))
            job.reached.set()
        if name == "kill the driver":
            known, self.driver = self.store.run_ids(), self.nova.start(*job.command, cwd=job.project)
        else:
            job.id = self.served("POST", "/api/runs", job.order)["run_id"]
        try:
            assert job.reached.wait(120), "the run never came to its call"
            job.id = job.id or next(each for each in self.store.run_ids() if each not in known)
            if job.chance.random() < 0.5 and name.startswith("kill"):  # then it strikes between calls
                job.released.set()
                time.sleep(job.chance.random() * (0.05 if job.kind == "workflow" else 0.6))
            job.witnessed = job.records()
            with FAULTS[name][0](self, job):
                job.released.set()
            if self.driver:
                self.driver.communicate()
            resumes, report = self._recover(job, dooms_server=name in ("kill the node", "kill the server"))
            job.check(report)
        finally:
            job.released.set()
            self.driver = None
            del self.server.scripts[job.model.spec.partition(":")[2]]
        return {
            "job": job.kind,
            "status": report["status"],
            "resumes": resumes,
            "hit": self.hits,
            "seconds": round(time.monotonic() - started, 1),
        }

    def _recover(self, job, dooms_server):
        if dooms_server:
            self.served.process.wait(120)
        path, resumes, deadline = f"/api/runs/{job.id}", 0, time.monotonic() + 180
        while time.monotonic() < deadline:
            self._serve()
            time.sleep(0.1)
            with contextlib.suppress(httpx.TransportError):  # while Ray starts a part of the server again
                if journal.is_owned(self.store.folder(job.id)) or (got := self.served.http.get(path)).status_code > 499:
                    continue
                if (report := got.json())["status"] in ENDED:
                    return resumes, report
                if report["status"] != "running":
                    job.check_budget(report)
                    more = {"budget": BUDGET} if report["status"] == "out_of_budget" else None
                    answer = self.served.http.post(f"{path}/resume", json=more)
                    resumes += 1
                    assert resumes <= MOST_RESUMES, f"it does not get going: {report['reason']} {answer.text[:300]}"
        raise AssertionError(f"run {job.id} hangs")

    def __exit__(self, *_):
        self._stop()
        if self.nova.home.exists():
            assert KEY.encode() not in bytes_under(self.nova.home), "the canary leaked"
            assert (done := self.nova("audit", "verify")).returncode == 0, done.stdout + done.stderr
