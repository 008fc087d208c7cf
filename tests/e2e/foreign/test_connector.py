"""What is particular to the `jms` driver: its Java process, JNDI, and object messages."""

import os
import signal
from pathlib import Path

import pytest

from harness import built
from harness.bridges import is_alive
from harness.brokers import PASSWORD
from harness.java import JVM_OPTIONS
from harness.jms import take, texts
from harness.waiting import wait_until

pytestmark = pytest.mark.brokers("activemq")
NEVER = [{"every": "1h"}]


def assert_round_trip(site, broker, name, queue):
    site.router.send(name, ["out"])
    assert texts(broker.take(queue, 1)) == ["out"]
    broker.send(queue, "in")
    assert site.router.receive(name, 1) == ["in"]


def send_object(session, destination, text):
    """Its object is a `java.lang.Integer`."""
    producer = session.createProducer(destination)
    producer.send(session.createObjectMessage(7))
    producer.send(session.createTextMessage(text))


def test_each_failure_shows_with_its_cause(network, site, broker, tmp_path):
    queue, topic = broker.new("queue"), broker.new("topic")
    # Nothing listens at this address, which is the test's own.
    nowhere = network._claim_host()
    failures = {
        "no-java": ({"java": str(tmp_path / "java")}, "install Java 11 or later, or set `java`"),
        "no-connector": ({"connector": str(tmp_path / "gone.jar")}, "gone.jar`: No such file"),
        "no-jar": ({"classpath": [str(tmp_path / "gone/*")]}, "gone`, which is on `classpath`"),
        "no-class": ({"classpath": None}, "ActiveMQInitialContextFactory; add the jar that has this class"),
        "bad-option": ({"java-options": ["-Xnonsense"]}, "Unrecognized option: -Xnonsense"),
        "no-factory": ({"jndi-factory": None}, "set `jndi-factory`, or put a jndi.properties on `classpath`"),
        "no-directory": (
            {"jndi-factory": "com.sun.jndi.ldap.LdapCtxFactory", "jndi-url": f"ldap://{nowhere}:21389"},
            "cannot open the JNDI directory: CommunicationException",
        ),
        "no-broker": ({"jndi-url": f"tcp://{nowhere}:21616?jms.password=hush"}, "Connection refused"),
        "not-bound": ({"destination-name": "gone"}, "`destination-name` `gone` is not bound"),
        "not-a-factory": ({"connection-factory-name": broker.lookup_name(queue)}, "not a JMS connection factory"),
        "not-a-topic": ({"jms-mode": "pubsub"}, "`jms-mode: pubsub` needs a Topic"),
        "not-a-queue": (
            {"jms-mode": "ptp", "destination-name": broker.lookup_name(topic)},
            "`jms-mode: ptp` needs a Queue",
        ),
    }
    for name, (keys, _) in failures.items():
        site.bridge(name, queue, reconnect=NEVER, **keys)
    router = site.router.start()

    causes = [site.wait_for_trouble(name, words) for name, (_, words) in failures.items()]

    assert "hush" not in "".join(causes + router.process.log)
    wait_until(lambda: site.connectors() == [], "no connector is left")


@pytest.mark.parametrize("key", ["connection-factory-name", "destination-name", "jms-mode"])
def test_a_bridge_without_a_mandatory_setting_is_not_made(site, key):
    process = site.bridge("legacy", "queue:orders", **{key: None}).router.launch()

    assert process.wait() == 1
    assert f"`{key}` is missing" in "\n".join(process.log)


@pytest.mark.parametrize("client", ["activemq", "activemq5"], ids=["jakarta", "javax-1.1"])
def test_both_lines_of_jms_work_through_the_interfaces_of_queues_and_of_topics(site, broker, client):
    queue, topic = broker.new("queue"), broker.new("topic")
    classpath = [str(built(f"brokers/{client}/lib") / "*")]
    site.router.config["queues"] = {"news": {}}
    site.bridge("legacy", queue, jms_mode="ptp", classpath=classpath)
    site.bridge("wire", topic, jms_mode="pubsub", classpath=classpath, client_id=f"chosen-{client}")
    router = site.start()

    assert_round_trip(site, broker, "legacy", queue)

    def subscriptions_after_demand():
        assert router.command("receive", "wire", "--idle-timeout", "100ms").stdout == ""
        return broker.subscriptions(topic)

    assert wait_until(subscriptions_after_demand, "it has subscribed") == [f"chosen-{client}:wire@{router.name}"]
    router.send("wire", ["news"])
    assert router.receive("wire", 1) == ["news"]


def test_jndi_properties_on_the_classpath_serve_and_chatter_does_no_harm(site, broker, tmp_path):
    queue = broker.new("queue")
    settings = {**broker.jndi, "queue.orders": broker.address(queue)}
    (tmp_path / "jndi.properties").write_text("".join(f"{key} = {value}\r\n" for key, value in settings.items()))
    classpath = list(map(str, [tmp_path, *broker.jars()]))
    # The JVM itself then writes thousands of lines to standard output.
    options = [*JVM_OPTIONS, "-verbose:class"]
    keys = {"jndi_factory": None, "jndi_url": None, "destination_name": "orders"}
    site.bridge("legacy", queue, classpath=classpath, java_options=options, **keys).start()

    assert_round_trip(site, broker, "legacy", queue)


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_the_connector_has_no_secret_on_its_command_line_and_ends_with_the_router(site, broker, end):
    secrets = {"java.naming.security.credentials": "hush"}
    router = site.bridge("legacy", broker.new("queue"), jndi_properties=secrets).start()
    (pid,) = site.connectors()
    for given in "cmdline", "environ":
        text = Path(f"/proc/{pid}/{given}").read_text(errors="replace")
        assert not any(secret in text for secret in [PASSWORD, "hush", broker.url])

    getattr(router, end)()

    wait_until(lambda: not is_alive(pid), "the connector has ended")


def test_a_connector_that_hangs_is_replaced(site, broker):
    queue = broker.new("queue")
    site.bridge("legacy", queue, timeout="10s").start()
    (pid,) = site.connectors()

    os.kill(pid, signal.SIGSTOP)

    wait_until(lambda: not is_alive(pid), "the router has ended it")
    assert_round_trip(site, broker, "legacy", queue)


@pytest.mark.parametrize(
    ("allowed", "cause"),
    [(None, "`allowed-classes` is empty"), (["java.math.*"], "needs java.lang.Integer, which `allowed-classes`")],
    ids=["none", "others"],
)
def test_an_object_of_a_class_that_is_not_allowed_passes_neither_way(site, broker, local, allowed, cause):
    queue = broker.new("queue")
    router = site.bridge("legacy", queue, allowed_classes=allowed).start()
    here, there = local.session(router), broker.session()

    send_object(here, here.createQueue("legacy"), "out")
    assert texts(broker.take(queue, 1)) == ["out"]
    (dead,) = take(here.createConsumer(here.createQueue("dlq")), 1)
    assert dead.getObject() == 7
    assert any(cause in line for line in router.process.log)

    send_object(there, broker.destination(there, queue), "in")
    consumer = here.createConsumer(here.createQueue("legacy"))
    assert texts(take(consumer, 1)) == ["in"]
    site.wait_for_trouble("legacy", cause)
    consumer.close()
    wait_until(lambda: broker.consumers(queue) == 0, "the bridge has let go")
    (left,) = broker.take(queue, 1)
    assert left.getObject() == 7
    assert left.getJMSRedelivered()


def test_a_subscription_gets_past_a_message_that_the_provider_redelivers_for_ever(site, broker):
    topic = broker.new("topic")
    site.router.config["queues"] = {"news": {}}
    url = f"{broker.url}?jms.redeliveryPolicy.maximumRedeliveries=-1"
    url += "&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0"
    router = site.bridge("in", topic, mode="in", local_name="news", jndi_url=url).start()
    wait_until(lambda: broker.subscriptions(topic), "the bridge has subscribed")
    there = broker.session()

    send_object(there, broker.destination(there, topic), "next")
    assert router.receive("news", 1) == ["next"]

    # The object has stayed with the provider, and comes once its classes are allowed.
    site.bridges["in"] |= {"allowed-classes": ["java.lang.*"], "jndi-url": f"{url}&jms.trustAllPackages=true"}
    (pid,) = site.connectors()
    site.reload()
    wait_until(lambda: not is_alive(pid), "the old connector has ended")
    broker.send(topic, "last")
    router.wait_for_depth("news", 2)
    assert router.drops() == {"duplicate": 1}
