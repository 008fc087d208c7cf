"""A JNDI context of the Java provider, called from Python through the program `Explorer`."""

from functools import partial

from .jms import JavaError


class Explorer:
    def __init__(self, network, line, router=None):
        self._start = partial(network.java, "Explorer", router, line)
        self.program = self._start()
        self._is_usable = True

    def reset(self):
        """Closes what the last test left open. If a call of that test hung, this starts another JVM."""
        if not self._is_usable:
            self.program = self._start()
        self.disconnect()
        return self

    def open(self, url, timeout="10m", more=()):
        """By default no answer can be the result of the provider's time-out."""
        self._call("open", "java.naming.provider.url", url, "apus.jndi.timeout", timeout, *more)
        return self

    def open_from_file(self):
        """With no settings but those in jndi.properties."""
        self._call("open")
        return self

    def list(self, name):
        return _pairs(self._call("list", name))

    def bindings(self, name):
        return _pairs(self._call("bindings", name))

    def __getattr__(self, command):
        return lambda *words: self._call(command, *words)[0]

    def _call(self, *words):
        self._is_usable = False
        outcome, *fields = self.program.ask("\t".join(words))
        self._is_usable = True
        if outcome != "ok":
            raise JavaError(f"{outcome}: {fields[0]}")
        return fields


def _pairs(fields):
    pairs = dict(zip(fields[::2], fields[1::2], strict=True))
    assert 2 * len(pairs) == len(fields), f"a name is listed twice in {fields}"
    return pairs
