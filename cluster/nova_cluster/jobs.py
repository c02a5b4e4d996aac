"""Ray Jobs, through a cluster's dashboard. Nothing else of the cluster has to be within reach."""

import asyncio
import contextlib
import logging
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from nova_cluster.local import ClusterError, use_defaults

MAX_PACKAGE_BYTES = 100 * 1024**2  # what Ray's dashboard takes


class Unreachable(ClusterError):
    pass


class Jobs:
    def __init__(self, address: str) -> None:
        use_defaults()
        os.environ.pop("RAY_ADDRESS", None), os.environ.pop("RAY_API_SERVER_ADDRESS", None)  # they would win
        from ray.job_submission import JobSubmissionClient

        for name in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        self.address = address if "://" in address else f"http://{address}"
        if urlsplit(self.address).scheme not in ("http", "https"):
            raise ClusterError(f"{address} is not a dashboard. Give its address, as in http://HOST:8265.")
        with self._errors():
            self._client = JobSubmissionClient(self.address)

    def submit(self, name: str, command: str, package: bytes) -> str:
        """Run a command among the files of a zip archive. Returns the job's id."""
        if len(package) > MAX_PACKAGE_BYTES:
            raise ClusterError("A Ray job takes up to 100 MiB, compressed. Ignore some files, or give --repo a folder.")
        with tempfile.TemporaryDirectory() as folder, self._errors():
            (path := Path(folder, "job.zip")).write_bytes(package)
            job: str = self._client.submit_job(
                entrypoint=command,
                submission_id=f"{name}-{secrets.token_hex(3)}",
                runtime_env={"working_dir": str(path)},
            )
        return job

    def is_known(self, job: str) -> bool:
        """A head that is restarted forgets its jobs."""
        return self._status(job) is not None

    def is_running(self, job: str) -> bool:
        return self._status(job) in ("PENDING", "RUNNING")

    def follow(self, job: str, hear: Callable[[str], None]) -> str:
        """Pass on each line of the job's output, from the first until it ends. Returns what Ray says of its end."""

        async def tail() -> None:
            rest = ""
            async for text in self._client.tail_job_logs(job):
                *lines, rest = (rest + text).split("\n")
                for line in lines:
                    hear(line)

        with self._errors():
            asyncio.run(tail())
            return str(self._client.get_job_info(job).message)

    def _status(self, job: str) -> str | None:
        with self._errors():
            try:
                return str(self._client.get_job_status(job).value)
            except RuntimeError as error:
                if "status code 404" not in str(error):
                    raise
        return None

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        import aiohttp
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise ClusterError(f"{self.address} refused the token. Set RAY_AUTH_TOKEN to the cluster's.") from None
        except (OSError, aiohttp.ClientError):
            raise Unreachable(f"No Ray dashboard answers at {self.address}. Its usual port is 8265.") from None
        except (RuntimeError, ValueError) as error:
            raise Unreachable(
                f"The cluster at {self.address} failed: {str(error).strip()[-300:].rstrip('.')}."
            ) from None
