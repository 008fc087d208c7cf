"""A proxy that ends TLS in front of a router's AMQP port, with a certificate for `localhost`."""

import asyncio
import contextlib
import ssl
import subprocess
import threading

from .waiting import PATIENCE


class Certificate:
    def __init__(self, directory):
        self.pem, self.key, store = directory / "localhost.pem", directory / "localhost.key", directory / "trust.jks"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
        trust = "keytool -importcert -noprompt -storetype JKS"
        for command in (
            [*request.split(), "-addext", "subjectAltName=DNS:localhost", "-keyout", self.key, "-out", self.pem],
            [*trust.split(), "-file", self.pem, "-keystore", store, "-storepass", "tr&st me"],
        ):
            subprocess.run(command, check=True, timeout=PATIENCE)
        self.options = f"transport.trustStoreLocation={store}&transport.trustStorePassword=tr%26st%20me"


class TlsProxy:
    def __init__(self, router, certificate, clients=None):
        """With `clients`, it lets in only those who show that certificate."""
        self._target = router.address("amqp")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.pem, certificate.key)
        if clients:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(clients.pem)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._server = self._runner.run(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=context))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"amqps://localhost:{self.port}"
        self._thread = threading.Thread(target=self._runner.get_loop().run_forever, daemon=True)
        self._thread.start()

    def close(self):
        loop = self._runner.get_loop()
        loop.call_soon_threadsafe(loop.stop)
        self._thread.join()
        self._server.close()
        self._runner.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            from_router, to_router = await asyncio.open_connection(*self._target)
            await asyncio.gather(_pass(reader, to_router), _pass(from_router, writer))


async def _pass(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
