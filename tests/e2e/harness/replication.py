"""Watching a router's replications, and reading their targets as a Java application does."""

import json
import os
import signal

from .java import JavaProgram
from .slapd import CONTEXT

# Newer JDKs need it, and older ones ignore it.
FACTORIES_FILTER = {
    "jdk.jndi.ldap.object.factoriesFilter": "org.apache.qpid.jms.jndi.JNDIReferenceFactory;"
    "java.naming/com.sun.jndi.ldap.**;!*"
}


def status(router, name="corp"):
    return {replication["name"]: replication for replication in router.show("replications")}[name]


def wait_for(router, state, name="corp"):
    """Returns the status that has that state."""

    def reached():
        return (now := status(router, name))["state"] == state and now

    return router.process.wait_until(reached, f"replication {name} is {state}")


def replicating(network, replication, name="hq", queues=("orders",), jndi=None, state="up", **sections):
    """A running router whose replication `corp` has reached `state`."""
    jndi = {"replications": {"corp": replication}, **(jndi or {})}
    router = network.router(name, queues={queue: {} for queue in queues}, jndi=jndi, **sections).start()
    wait_for(router, state)
    return router


def reload(router):
    """Makes the running router take its `config` as it is now."""

    def outcomes():
        return [line for line in router.process.log if "reloaded the configuration" in line or "reload is" in line]

    before = len(outcomes())
    router._file.write_text(json.dumps(router.config))
    router.process.send_signal(signal.SIGHUP)
    (outcome,) = router.process.wait_until(lambda: outcomes()[before:], "the reload")
    assert "refused" not in outcome, outcome


def ldap_client(network, slapd, line="jakarta", object_factory=None):
    """A program with the JDK and Qpid JMS alone, unless it is to use the provider jar's object factory."""
    jndi = {
        "java.naming.factory.initial": "com.sun.jndi.ldap.LdapCtxFactory",
        "java.naming.provider.url": f"{slapd.url}/{CONTEXT}",
    }
    if object_factory:
        jndi["java.naming.factory.object"] = object_factory
        return network.java("DirectoryClient", None, line, jndi=jndi)
    return _client(network, line, jndi, FACTORIES_FILTER, network._new_directory("client"))


def file_client(network, file):
    """A program that has `file` as its jndi.properties."""
    directory = network._new_directory("client")
    return _client(network, "jakarta", {}, {}, directory, properties_directory=file.parent)


def _client(network, line, jndi, options, directory, properties_directory=None):
    def spawn_without_provider(label, command):
        at = command.index("-cp") + 1
        own, _provider, *rest = command[at].split(os.pathsep)
        command[at] = os.pathsep.join([str(properties_directory or own), *rest])
        return network.spawn(label, command)

    return JavaProgram("DirectoryClient", line, jndi, options, directory, spawn_without_provider)
