"""Foreign brokers as real processes. Each has a loopback address of its own, and keeps its data across a kill."""

import itertools
import os
import signal

from . import built
from .java import JVM_OPTIONS, JavaProgram
from .jms import AUTO_ACKNOWLEDGE, Jms, take
from .waiting import wait_until

USER = "bridge"
PASSWORD = "open sesame"
PORT = 21616


class Broker:
    """What the tests do with any broker. Its clients are the tests' JMS programs, under `self.jndi`."""

    line = "jakarta"
    client_jars = ()

    def __init__(self, network):
        self.host = network._claim_host()
        self.endpoint = self.host, PORT
        self.directory = network._new_directory(self.name)
        self.process = None
        self._network = network
        self._numbers = itertools.count()
        self._session = None
        self._jms = Jms(self, self.line)

    def reset(self):
        """Undoes what the last test may have left: a broker that is down, and open clients."""
        if self.process is None:
            self.start()
        self._jms.reset()
        self._session = None
        return self

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        self.process = self._session = None
        return self

    def new(self, kind):
        """A `queue:NAME` or `topic:NAME` that no other test has."""
        return self.create(f"{kind}:{kind}{next(self._numbers)}")

    def address(self, destination):
        """What its clients call the destination."""
        return destination.partition(":")[2]

    def wait_for_depth(self, queue, messages):
        wait_until(lambda: self.depth(queue) == messages, f"{queue} on {self.name} holds {messages} messages")

    def java(self, main, router=None, line=None, network=None, **options):
        """One of the tests' programs as its client. `Jms` calls this as it would a network's."""
        network = network or self._network
        directory = network._new_directory(main)
        return JavaProgram(main, self.line, self.jndi, options, directory, network.spawn, self.client_jars)

    def session(self):
        connection = self._jms.lookup(self, "ConnectionFactory").createConnection()
        connection.start()
        return connection.createSession(False, AUTO_ACKNOWLEDGE)

    def destination(self, session, destination):
        create = session.createQueue if destination.startswith("queue:") else session.createTopic
        return create(self.address(destination))

    def send(self, destination, *texts, **properties):
        """Sends persistent messages, and returns their ids."""
        session = self._own_session()
        producer = session.createProducer(self.destination(session, destination))
        ids = []
        for text in texts:
            message = session.createTextMessage(str(text))
            for name, value in properties.items():
                message.setObjectProperty(name, value)
            producer.send(message)
            ids.append(message.getJMSMessageID())
        producer.close()
        return ids

    def listen(self, destination):
        """A consumer that gets all that is sent from now on."""
        session = self._own_session()
        return session.createConsumer(self.destination(session, destination))

    def take(self, queue, count):
        consumer = self.listen(queue)
        messages = take(consumer, count)
        consumer.close()
        return messages

    def _own_session(self):
        self._session = self._session or self.session()
        return self._session

    def lookup_name(self, destination):
        """Qpid JMS and ActiveMQ bind the same names."""
        return f"dynamic{destination.partition(':')[0].title()}s/{self.address(destination)}"


class AmqpBroker(Broker):
    """Bridges reach it with the `amqp` driver, and the tests with Qpid JMS."""

    driver = "amqp"

    def __init__(self, network):
        super().__init__(network)
        self.amqp_url = f"amqp://{self.host}:{PORT}"
        self.jndi = {
            "java.naming.factory.initial": "org.apache.qpid.jms.jndi.JmsInitialContextFactory",
            "java.naming.provider.url": self.amqp_url,
        }

    def bridge(self, destination, endpoint):
        """The keys of a bridge to the destination, at its own endpoint or a proxy's."""
        return {"url": "amqp://{}:{}".format(*endpoint), "destination": destination}

    def original_id(self, message):
        return message.getJMSMessageID()


class LaunchedBroker(Broker):
    """A Java broker, run and administered by its `Launcher` in tests/brokers."""

    def start(self):
        class_path = os.pathsep.join(map(str, self.jars()))
        command = ["java", *JVM_OPTIONS, "-cp", class_path, "Launcher", f"{self.host}:{PORT}", self.directory]
        process = self.process = self._network.spawn(self.name, command)
        process.wait_until(lambda: "ready" in process.output, f"{self.name} is ready")
        return self

    def jars(self):
        return [built(f"brokers/{self.name}/classes"), built(f"brokers/{self.name}/lib") / "*"]

    def create(self, destination):
        self._ask(f"create-{destination.partition(':')[0]}", destination)
        return destination

    def delete(self, queue):
        self._ask("delete-queue", queue)

    def depth(self, queue):
        """Those that are delivered and not yet acknowledged count too."""
        return int(self._ask("depth", queue))

    def consumers(self, queue):
        return int(self._ask("consumers", queue))

    def subscriptions(self, topic):
        """The names of the durable ones."""
        return self._ask("subscriptions", topic).split()

    def _ask(self, command, destination):
        seen = len(self.process.output)
        self.process.tell(f"{command}\t{self.address(destination)}")
        answers = self.process.wait_until(
            lambda: [line for line in self.process.output[seen:] if line.startswith("answer\t")], f"{command} is done"
        )
        return answers[0].removeprefix("answer\t")


class Artemis(AmqpBroker, LaunchedBroker):
    name = "artemis"
    dead_letters = "queue:DLQ"


class JmsBroker(LaunchedBroker):
    """Bridges reach it with the `jms` driver. They and the tests use its own client."""

    driver = "jms"

    def __init__(self, network):
        super().__init__(network)
        self.client_jars = self.jars()
        self.url = f"tcp://{self.host}:{PORT}"
        # `Jms.lookup` reads the URL from here.
        self.amqp_url = self.url + self.url_options
        self.jndi = {"java.naming.factory.initial": self.jndi_factory, "java.naming.provider.url": self.amqp_url}

    def bridge(self, destination, endpoint):
        return {
            "driver": "jms",
            "java-options": JVM_OPTIONS,
            "classpath": list(map(str, self.jars())),
            "jndi-factory": self.jndi_factory,
            "jndi-url": "tcp://{}:{}".format(*endpoint) + self.url_options,
            "connection-factory-name": "ConnectionFactory",
            "destination-name": self.lookup_name(destination),
            "jms-mode": "unified",
        }

    def original_id(self, message):
        return message.getStringProperty("ApusMessageId")


class ActiveMq(JmsBroker):
    name = "activemq"
    dead_letters = "queue:ActiveMQ.DLQ"
    jndi_factory = "org.apache.activemq.jndi.ActiveMQInitialContextFactory"
    url_options = "?jms.trustAllPackages=true"


class Joram(JmsBroker):
    name = "joram"
    line = "javax"
    jndi_factory = "Names"
    url_options = ""
