"""One process imports torch, and the workers of its host are forks of it. So they share that time and that memory."""

import os
import select
import signal
import socket
import sys
from typing import NoReturn

from matchstick import probe

POLL_MILLISECONDS = 50


def _supervise(worker: int, connection: int) -> NoReturn:
    """As the engine's supervisors do: when the worker ends or the engine hangs up, nothing that it started is left."""
    hang_up = select.poll()
    hang_up.register(connection, select.POLLRDHUP)
    while not hang_up.poll(POLL_MILLISECONDS) and not os.waitpid(worker, os.WNOHANG)[0]:
        pass
    probe.kill_descendants()
    os._exit(0)


def fork_workers(requests: int) -> int:
    """The engine asks for a worker by sending a connection. Returns only in that worker, with the connection."""
    engine = socket.socket(fileno=requests)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while connections := socket.recv_fds(engine, 1, 1)[1]:
        if os.fork() == 0:
            engine.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.set_inheritable(connections[0], False)
            probe.adopt_orphans()
            if worker := os.fork():
                _supervise(worker, connections[0])
            return connections[0]
        os.close(connections[0])
    sys.exit(0)
