"""The programs in tests/java, each with a jndi.properties of its own."""

import os
from collections import defaultdict

from . import built

LINES = ["jakarta", "javax"]
# Short-lived programs on few cores start faster so.
JVM_OPTIONS = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmx512m"]


class JavaProgram:
    def __init__(self, main, line, jndi, options, directory, spawn, jars=(), jvm_options=JVM_OPTIONS):
        settings = {"java.naming.factory.initial": "apus.jndi.ApusContextFactory", **jndi}
        (directory / "jndi.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        class_path = [
            directory,
            built("java/provider/apus-jndi.jar"),
            built(f"java/{line}/classes"),
            built(f"java/{line}/lib") / "*",
            *jars,
        ]
        properties = [f"-D{key}={value}" for key, value in options.items()]
        command = ["java", *jvm_options, *properties, "-cp", os.pathsep.join(map(str, class_path))]
        self.process = spawn(f"{main} ({line})", [*command, f"apus.tests.{main}"])
        self._events = defaultdict(list)
        self._lines_read = 0

    def events(self, kind):
        """The fields of each event of one kind so far."""
        for line in self.process.output[self._lines_read :]:
            event, *fields = line.split("\t")
            self._events[event].append(fields)
            self._lines_read += 1
        return self._events[kind]

    def count(self, kind):
        return len(self.events(kind))

    def wait_for(self, kind, count=1):
        """Waits as long as the events keep coming, since their pace is the disk's."""
        while (seen := self.count(kind)) < count:
            self.process.wait_until(lambda: self.count(kind) > seen, f"`{kind}` event {seen + 1} of {count}")
        return self

    def ask(self, line):
        answered = self.count("answer")
        self.process.tell(line)
        return self.wait_for("answer", answered + 1).events("answer")[answered]

    def finish(self):
        """Ends its input, after which it must exit by itself."""
        assert self.process.wait() == 0, f"{self.process.label} failed"
        return self
