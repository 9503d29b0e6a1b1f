"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from cdss_pipeline_tests.processes import free_port, wait_for

_DEBIAN = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
SERVER = shutil.which("postgres") or shutil.which("postgres", path=_DEBIAN)


@contextmanager
def postgres_server():
    """Gives its URL."""
    programs, port = Path(SERVER).resolve().parent, str(free_port())
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root, who alone can enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="cdss-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = [programs / "initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-sync", "data"]
        subprocess.run(create, check=True, **options)
        serve = [SERVER, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        ready = [
            programs / "pg_isready",
            "--quiet",
            "--host=127.0.0.1",
            f"--port={port}",
            "--dbname=postgres",
            "--username=tests",
        ]
        with subprocess.Popen(serve, **options) as server:
            try:
                wait_for(lambda: server.poll() is not None or subprocess.run(ready).returncode == 0, "PostgreSQL")
                assert server.poll() is None, "PostgreSQL did not start"
                yield f"postgresql+psycopg2://tests@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)
