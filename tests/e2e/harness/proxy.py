"""A TCP proxy that breaks a connection in the ways that networks do."""

import contextlib
import socket
import threading
import time

DIRECTIONS = ["from-dialler", "to-dialler"]


class Proxy:
    """Its attributes may be set at any time; `silent` and `cut_at` apply to new connections."""

    def __init__(self, target):
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = self._listener.getsockname()
        self.routing_url = "http://{}:{}".format(*self.address)
        self.amqp_url = "amqp://{}:{}".format(*self.address)
        self.connections = []
        # Accepts, and never answers.
        self.silent = False
        # A direction and the number of bytes that pass in it. It is reset once that cut is made.
        self.cut_at = None
        # In each direction of each connection.
        self.bytes_per_second = None
        self._cutting = threading.Lock()
        self._thawed = {direction: threading.Event() for direction in DIRECTIONS}
        self.thaw()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def freeze(self, directions=DIRECTIONS):
        """Passes nothing on, not even the end of a connection, until it is thawed."""
        for direction in directions:
            self._thawed[direction].clear()

    def thaw(self):
        for thawed in self._thawed.values():
            thawed.set()

    def sever(self):
        for connection in list(self.connections):
            connection.cut()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.sever()
        self.thaw()
        for connection in self.connections:
            connection.thread.join()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                dialler, _ = self._listener.accept()
                with self._cutting:
                    connection = Connection(self, dialler)
                self.connections.append(connection)
                connection.thread.start()


class Connection:
    def __init__(self, proxy, dialler):
        self.passed = dict.fromkeys(DIRECTIONS, 0)
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self._proxy = proxy
        self._silent = proxy.silent
        self._cut_at = proxy.cut_at
        self._dialler = dialler
        self._target = socket.socket()

    def cut(self):
        for end in self._dialler, self._target:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        with self._dialler, self._target, contextlib.suppress(OSError):
            if self._silent:
                while self._dialler.recv(65536):
                    pass
                return
            self._target.connect(self._proxy._target)
            back = threading.Thread(target=self._pass, args=("to-dialler", self._target, self._dialler), daemon=True)
            back.start()
            self._pass("from-dialler", self._dialler, self._target)
            back.join()

    def _pass(self, direction, source, sink):
        limit = self._cut_at[1] if self._cut_at and self._cut_at[0] == direction else None
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._proxy._thawed[direction].wait()
                if limit is not None:
                    data = data[: limit - self.passed[direction]]
                if rate := self._proxy.bytes_per_second:
                    time.sleep(len(data) / rate)
                sink.sendall(data)
                self.passed[direction] += len(data)
                if self.passed[direction] == limit:
                    # Neither a test nor the next connection may see one of these without the other.
                    with self._proxy._cutting:
                        self.cut()
                        self._proxy.cut_at = None
                    break
        self._proxy._thawed[direction].wait()
        self.cut()
