"""A server that stops answering gives an error; one that is only slow does not."""

import select
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from cdss_pipeline.errors import CdssError
from cdss_pipeline.sources.rgs import watched
from cdss_pipeline.sources.rgs.connection import URL_VARIABLE, rgs_connection


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watched, "PATIENCE", 3)


@contextmanager
def relay(port):
    """Yields a port that passes bytes on to `port`, and a function that makes it hold them."""
    peers, frozen, done = {}, set(), threading.Event()

    def pump():
        while not done.is_set():
            for ready in select.select([s for s in (listener, *peers) if s not in frozen], [], [], 0.02)[0]:
                if ready is listener:
                    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    peers.update({sockets.enter_context(near): far, sockets.enter_context(far): near})
                    continue
                with suppress(OSError):
                    if data := ready.recv(1 << 16):
                        peers[ready].sendall(data)
                        continue
                frozen.add(ready)

    def freeze(*, new_connections_too):
        frozen.update([*peers, listener] if new_connections_too else list(peers))

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as sockets:
        (thread := threading.Thread(target=pump)).start()
        try:
            yield listener.getsockname()[1], freeze
        finally:
            done.set()
            thread.join()


def test_a_server_that_never_greets(monkeypatch):
    monkeypatch.setattr(watched, "PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(URL_VARIABLE, f"mysql://user:word@127.0.0.1:{silent.getsockname()[1]}/rgs")
        with pytest.raises(CdssError, match="the server does not answer"), rgs_connection():
            pass


@pytest.mark.parametrize("whole_server", [True, False])
def test_a_server_or_a_connection_that_freezes(rgs, monkeypatch, whole_server):
    with relay(rgs.port) as (port, freeze):
        monkeypatch.setenv(URL_VARIABLE, rgs.url.replace(str(rgs.port), str(port)))
        with pytest.raises(CdssError, match="stopped answering"), rgs_connection() as connection:
            monkeypatch.setattr(watched, "PATIENCE", 0.6)
            freeze(new_connections_too=whole_server)
            connection.exec_driver_sql("SELECT SLEEP(0.1)")


@pytest.mark.slow
def test_a_long_query_is_waited_for(rgs, monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, rgs.url)
    with rgs_connection() as connection:
        assert connection.exec_driver_sql("SELECT SLEEP(5), 'done'").one() == (0, "done")
