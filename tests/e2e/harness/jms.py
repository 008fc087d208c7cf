"""The JMS API of a real Qpid JMS, called from Python through the program `Puppet`."""

from functools import partial

from .waiting import PATIENCE

TRANSACTED, AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE = range(4)
NO_PREFETCH = "jms.prefetchPolicy.all=0"


class JavaError(Exception):
    """Reads `ClassName: message`."""


class JavaObject:
    def __init__(self, jms, number):
        self._jms = jms
        self._number = number

    def __getattr__(self, method):
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._jms.call, self._number, method)


class Jms:
    def __init__(self, network, line):
        self.line = line
        self._network = network
        self._program = None
        self._is_usable = False
        self._puppet = JavaObject(self, 0)

    def reset(self):
        """Closes what the last test left open. If a call of that test hung, this starts another JVM."""
        if not self._is_usable:
            self._program = self._network.java("Puppet", None, self.line)
        self._puppet.reset()
        return self

    def call(self, number, method, *arguments):
        self._is_usable = False
        (answer,) = self._program.ask("\t".join([str(number), method, *map(_encode, arguments)]))
        self._is_usable = True
        kind, text = answer[0], answer[1:]
        if kind == "!":
            raise JavaError(text)
        if kind == "o":
            return JavaObject(self, int(text))
        return {"s": str, "i": int, "b": "true".__eq__, "n": lambda _: None}[kind](text)

    def lookup(self, router, name, options=""):
        return self._puppet.lookup(router.amqp_url + (options and f"?{options}"), name)

    def lookup_as(self, user, password, router, name):
        return self._puppet.lookupAs(user, password, router.amqp_url, name)

    def connect(self, router, client_id=None, options=""):
        connection = self.lookup(router, "ConnectionFactory", options).createConnection()
        if client_id:
            try:
                connection.setClientID(client_id)
            except JavaError:
                connection.close()
                raise
        connection.start()
        return connection

    def session(self, router, mode=AUTO_ACKNOWLEDGE, **settings):
        """A session on a connection of its own."""
        return self.connect(router, **settings).createSession(mode)

    def drain(self, consumer):
        """The texts of all that the router has for the consumer now. They must hold no blanks."""
        return self._puppet.drain(consumer).split()


def _encode(value):
    if isinstance(value, JavaObject):
        return f"o{value._number}"
    return {str: "s", int: "i", bool: "b", type(None): "n"}[type(value)] + str(value)


def send(session, destination, *texts, priority=4, lifetime_ms=0, delay_ms=0, **properties):
    """Sends persistent messages, and returns the last."""
    producer = session.createProducer(destination)
    producer.setPriority(priority)
    producer.setTimeToLive(lifetime_ms)
    producer.setDeliveryDelay(delay_ms)
    for text in texts:
        message = session.createTextMessage(text)
        for name, value in properties.items():
            message.setObjectProperty(name, value)
        producer.send(message)
    producer.close()
    return message


def take(consumer, count):
    """Waits for so many messages."""
    messages = [consumer.receive(PATIENCE * 1000 // 2) for _ in range(count)]
    assert None not in messages, "a message did not arrive"
    return messages


def texts(messages):
    return [message.getText() for message in messages]


def marks(messages):
    """Each text with its delivery count, which must agree with its redelivered flag."""
    counts = [message.getIntProperty("JMSXDeliveryCount") for message in messages]
    assert [message.getJMSRedelivered() for message in messages] == [count > 1 for count in counts]
    return list(zip(texts(messages), counts, strict=True))


def browse(session, queue, selector=None):
    browser = session.createBrowser(queue, selector)
    enumeration = browser.getEnumeration()
    messages = []
    while enumeration.hasMoreElements():
        messages.append(enumeration.nextElement())
    browser.close()
    return messages
