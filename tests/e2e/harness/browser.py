"""A real Chromium, and the console in it as an operator sees it."""

import contextlib
import http.client
import http.server
import json
import os
import re
import shutil
import threading

from playwright.sync_api import expect, sync_playwright

from .secured import MANAGEMENT_PORT
from .waiting import PATIENCE

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    # Chromium's own toolbars are web pages, which cost more than the console.
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]
# Chromium reports each refused call, and a header that it heeds only over TLS or on loopback.
HARMLESS = re.compile("Failed to load resource|Cross-Origin-Opener-Policy header has been ignored")


@contextlib.contextmanager
def chromium(*flags):
    """Set APUS_TEST_BROWSER if yours has another name."""
    path = shutil.which(os.environ.get("APUS_TEST_BROWSER", "chromium"))
    assert path, "there is no `chromium` on PATH; run `tests/install-tools browser`"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, *flags])


class Console:
    """One tab. Opening it takes longer than most tests do, so they share it."""

    def __init__(self, context):
        self.origin = None
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.faults = []
        self.page.on("request", lambda request: self._note(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda line: HARMLESS.search(line.text) or self.faults.append(line.text))
        self.rows = self.page.locator(".row")
        self.cursor = self.page.locator("#cursor")
        self.panel = self.page.locator(".panel")
        self.banners = self.page.locator(".banners")
        self.dialog = self.page.get_by_role("dialog")
        self.toast = self.page.get_by_role("status")

    def _note(self, url):
        if not url.startswith(f"{self.origin}/"):
            self.faults.append(f"it has asked for {url}")

    def check(self):
        """Nothing has left the page's origin, broken its policy or thrown."""
        faults, self.faults = self.faults, []
        assert faults == []

    def visit(self, host, place):
        """Under the same host, the page stays loaded."""
        origin = f"http://{host}:{MANAGEMENT_PORT}"
        if origin != self.origin:
            self.page.goto("about:blank")
            self.origin = origin
        self.open(place)
        return self

    def open(self, place):
        self.page.goto(f"{self.origin}/#/{place}")

    def row(self, text):
        return self.rows.filter(has_text=text)

    def tile(self, label):
        return self.page.locator(".tile").filter(has=self.page.get_by_text(label, exact=True)).locator("dd")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def confirm(self, verb):
        self.dialog.get_by_role("button", name=verb).click()


def post(router, path, body=b"{}", method="POST", **headers):
    """The status, the JSON and the headers of an answer of the management port."""
    headers = {"content-type": "application/json"} | {name.replace("_", "-"): text for name, text in headers.items()}
    with contextlib.closing(http.client.HTTPConnection(router.host, MANAGEMENT_PORT, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read()), response.headers


@contextlib.contextmanager
def other_site(host):
    """Serves an empty page on another port, and gives that port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<!doctype html><body>")

    with http.server.ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
