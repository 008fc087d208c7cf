"""Owns all that one test starts. Pytest shows the logs that it prints only if the test fails."""

import contextlib
import errno
import socket
import tempfile
from pathlib import Path
from random import SystemRandom
from types import SimpleNamespace

import proton.utils

from .java import JavaProgram
from .process import Process
from .proxy import Proxy
from .router import Router
from .waiting import PATIENCE

CLAIM_PORT = 21000


class Network(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        self._processes = []
        self.is_quiet = False
        self.callback(self._report)

    def router(self, name, **sections):
        """A router that is configured and not yet started."""
        sections = {key.replace("_", "-"): value for key, value in sections.items()}
        return Router(name, self._claim_host(), self._new_directory(name), self.spawn, sections)

    def proxy(self, router, section="routing"):
        return self.enter_context(contextlib.closing(Proxy(router.address(section))))

    def java(self, main, router, line="jakarta", url_options="", jndi=None, **options):
        url = {"java.naming.provider.url": router.amqp_url + url_options} if router else {}
        jndi = {**url, **(jndi or {})}
        return JavaProgram(main, line, jndi, options, self._new_directory(main), self.spawn)

    def failover(self, *routers, options="failover.maxReconnectDelay=100"):
        """Stands in for a router where a Java program is to get a failover URL."""
        return SimpleNamespace(amqp_url=f"failover:({','.join(router.amqp_url for router in routers)})?{options}")

    def through(self, proxy, options=""):
        """Likewise, without reconnecting. Under a plain URL, a factory would lead to the router's own address."""
        return self.failover(proxy, options=f"failover.maxReconnectAttempts=0{options}")

    def proton(self, router, **options):
        connection = proton.utils.BlockingConnection(router.amqp_url, timeout=PATIENCE, **options)
        self.callback(_close_proton, connection)
        return connection

    def spawn(self, label, command):
        process = self.enter_context(contextlib.closing(Process(label, command)))
        self._processes.append(process)
        return process

    def _new_directory(self, name):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix=f"{name}-", dir=self._directory)))

    def _claim_host(self):
        """A loopback address that no other router has, in this run or another, even while ours is down."""
        while True:
            host = ".".join(["127", *(str(SystemRandom().randint(2, 254)) for _ in range(3))])
            try:
                self.enter_context(socket.create_server((host, CLAIM_PORT)))
                return host
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise

    def _report(self):
        for process in [] if self.is_quiet else self._processes:
            process.show()
        assert [line for process in self._processes for line in process.log if "panicked at" in line] == []


def _close_proton(connection):
    # Some tests break the connection, or the router behind it, on purpose.
    connection.timeout = 1
    with contextlib.suppress(proton.ProtonException):
        connection.close()
