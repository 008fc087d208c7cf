"""A TCP proxy with the bandwidth and the delay of a long line."""

import contextlib
import queue
import socket
import threading
import time

CHUNK = 16 << 10


class FarLink:
    def __init__(self, target, bytes_per_second, round_trip):
        self._target, self._bytes_per_second, self._round_trip = target, bytes_per_second, round_trip
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.routing_url = "http://{}:{}".format(*self._listener.getsockname())
        _background(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            ends = [self._listener.accept()[0], socket.create_connection(self._target)]
            for source, sink in ends, reversed(ends):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line = queue.SimpleQueue()
                _background(self._enter, source, line)
                _background(_arrive, line, sink)

    def _enter(self, source, line):
        free_at = 0
        while data := source.recv(CHUNK):
            free_at = max(free_at, time.monotonic()) + len(data) / self._bytes_per_second
            line.put((free_at + self._round_trip / 2, data))
            # The line buffers a round trip's worth, as routers do.
            _sleep_until(free_at - self._round_trip)


def _arrive(line, sink):
    while True:
        moment, data = line.get()
        _sleep_until(moment)
        sink.sendall(data)


def _sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def _background(work, *arguments):
    def until_cut():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_cut, daemon=True).start()
