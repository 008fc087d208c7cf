"""Every operation on every protocol: allowed with just the grants that it takes, denied without any one of them."""

from contextlib import closing

import grpc
import pytest
from apus.admin.v1 import admin_pb2
from proton import Message, ProtonException
from proton.reactor import Copy, DurableSubscription
from proton.utils import BlockingConnection

from harness.jms import AUTO_ACKNOWLEDGE, TRANSACTED, JavaError, browse, send
from harness.network import Network
from harness.secured import PASSWORD, apus, basic, fetch, logged, open_management, show
from harness.waiting import PATIENCE

RIGHTS = ["send", "receive", "browse", "durable", "create", "lookup", "monitor", "administer"]
# A right that implies another has to go with it.
WIDER = {"browse": ["receive"], "monitor": ["administer"], "lookup": ["send", "receive", "browse"]}
PROTOCOLS = ["proton", "jms", "grpc"]

# What is done, to which destination, and the grants that it takes.
OPERATIONS = {
    "send": ("send", "queue:orders", [("send", "queue:orders")]),
    "publish": ("send", "topic:sales.eu", [("send", "topic:sales.eu")]),
    "send-to-alias": ("send", "queue:nickname", [("send", "queue:orders")]),
    "send-to-router": ("send", "queue:orders@far", [("send", "queue:orders@far")]),
    "send-bridged": ("send", "queue:bridged", [("send", "queue:bridged"), ("send", "queue:audit")]),
    "send-creating": ("send", "queue:jobs.{user}", [("send", "queue:jobs.>"), ("create", "queue:jobs.>")]),
    "relay": ("relay", "queue:orders", [("send", "queue:orders")]),
    "transact": ("transact", "queue:orders", [("send", "queue:orders")]),
    "publish-by-queue": ("publish_by_queue", "sales.eu", [("send", "topic:sales.eu")]),
    "receive": ("receive", "queue:empty", [("receive", "queue:empty")]),
    "receive-from-router": ("receive", "queue:empty@far", [("receive", "queue:empty@far")]),
    "subscribe": ("receive", "topic:sales.us", [("receive", "topic:sales.us")]),
    "browse": ("browse", "queue:empty", [("browse", "queue:empty")]),
    "durable": ("durable", "topic:sales.us", [("receive", "topic:sales.us"), ("durable", "topic:sales.us")]),
    "lookup": ("lookup", "nickname", [("lookup", "nickname")]),
    "register": ("register", "sales.us", [("receive", "sales.us"), ("durable", "sales.us"), ("send", "audit")]),
}
# Proton's blocking client has no transactions, gRPC no relay, and only gRPC registers subscriptions.
ABSENT = {("transact", "proton"), ("relay", "grpc"), ("register", "proton"), ("register", "jms")}
CASES = [(name, protocol) for name in OPERATIONS for protocol in PROTOCOLS if (name, protocol) not in ABSENT]


def groups_for(name, protocol):
    """The group with just these grants, and for each of them one with all the rest and every other right."""
    grants = OPERATIONS[name][2]

    def group(grants, others):
        return {right: [">@*"] if right in others else [it for had, it in grants if had == right] for right in RIGHTS}

    groups = {f"{name}-{protocol}": group(grants, [])}
    for index, (right, _) in enumerate(grants):
        others = set(RIGHTS) - {right, *WIDER.get(right, [])}
        groups[f"{name}-{protocol}-{index}"] = group(grants[:index] + grants[index + 1 :], others)
    return groups


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    groups = {name: group for case in CASES for name, group in groups_for(*case).items()}
    groups |= {right: {right: [">@*"]} for right in ("monitor", "administer")}
    groups["user"] = {right: [">@*"] for right in RIGHTS if right not in ("monitor", "administer")}
    groups["operator"] = {right: [">@*"] for right in RIGHTS}
    groups["keeper"] = {"administer": ["queue:orders@*"]}
    with Network(tmp_path_factory.mktemp("grants")) as network:
        router = network.router(
            "hq",
            auth={"users": {name: {"password": PASSWORD, "groups": [name]} for name in groups}, "groups": groups},
            queues={name: {} for name in ("orders", "empty", "bridged", "audit", "jobs.>")},
            topics={"sales.>": {}},
            routing={"static-routes": {"far": {}}},
            jndi={"aliases": {"nickname": "orders"}},
            bridges={"local": [{"source": "queue:bridged", "targets": [{"to": "queue:audit"}]}]},
        )
        yield open_management(router).start()


class Proton:
    def __init__(self, router, user):
        options = {"allowed_mechs": "PLAIN", "allow_insecure_mechs": True, "user": user, "password": PASSWORD}
        self.connection = BlockingConnection(router.amqp_url, timeout=PATIENCE, **options)
        self.close = self.connection.close

    def _deliver(self, link, message):
        delivery = self.connection.create_sender(link).send(message, error_states=[])
        if delivery.remote.condition:
            raise ProtonException(delivery.remote.condition.description)

    def send(self, address):
        self._deliver(address, Message())

    def relay(self, address):
        self._deliver(None, Message(address=address))

    def publish_by_queue(self, topic):
        self._deliver("sys$publish", Message(properties={"topic": topic}))

    def receive(self, address, options=None):
        self.connection.create_receiver(address, options=options)

    def browse(self, address):
        self.receive(address, Copy())

    def durable(self, address):
        self.receive(address, DurableSubscription())

    def lookup(self, name):
        replies = self.connection.create_receiver(None, dynamic=True)
        properties = {"operation": "lookup", "name": name}
        self._deliver("sys$jndi", Message(reply_to=replies.remote_source.address, properties=properties))
        reply = replies.receive().properties
        if reply["status"] != 200:
            raise ProtonException(reply["detail"])


class Jms:
    def __init__(self, jms, router, user):
        self._login = lambda name: jms.lookup_as(user, PASSWORD, router, name)
        self._connection = self._login("ConnectionFactory").createConnection(user, PASSWORD)
        self._connection.setClientID(user)
        self._session = self._connection.createSession(AUTO_ACKNOWLEDGE)
        self._connection.start()
        self.close, self.lookup = self._connection.close, self._login

    def _at(self, address):
        kind, name = address.split(":")
        return self._session.createQueue(name) if kind == "queue" else self._session.createTopic(name)

    def send(self, address):
        send(self._session, self._at(address), "text")

    def relay(self, address):
        self._session.createProducer(None).send(self._at(address), self._session.createTextMessage("text"))

    def transact(self, address):
        session = self._connection.createSession(TRANSACTED)
        send(session, self._at(address), "text")
        session.commit()

    def publish_by_queue(self, topic):
        send(self._session, self._at("queue:sys$publish"), "text", topic=topic)

    def receive(self, address):
        self._session.createConsumer(self._at(address))

    def browse(self, address):
        browse(self._session, self._at(address))

    def durable(self, address):
        self._session.createDurableConsumer(self._at(address), "all")


class CommandError(Exception):
    pass


class Command:
    def __init__(self, router, user):
        self._router, self._user = router, user

    def _run(self, *arguments):
        result = apus(self._router, *arguments, user=self._user)
        if result.returncode:
            raise CommandError(result.stderr)

    def send(self, address):
        self._run("send", address, "text", "--batch", 0)

    def transact(self, address):
        self._run("send", address, "text", "--batch", 1)

    def publish_by_queue(self, topic):
        self._run("send", "sys$publish", "text", "--property", f"topic={topic}")

    def receive(self, address, *options):
        self._run("receive", address, "--idle-timeout", "1ms", *options)

    def browse(self, address):
        self._run("browse", address)

    def durable(self, address):
        self.receive(address, "--durable", self._user)

    def lookup(self, name):
        self._run("lookup", name)

    def register(self, topic):
        self._run(
            "subscription", "register", "--client-id", self._user, "--name", "all", "--topic", topic, "--queue", "audit"
        )

    def close(self):
        """Each command has closed its own connection."""


@pytest.mark.parametrize(("name", "protocol"), CASES)
def test_an_operation_takes_exactly_its_grants(router, jvms, name, protocol):
    method, address, grants = OPERATIONS[name]
    clients = {"proton": Proton, "grpc": Command, "jms": lambda *login: Jms(jvms["jakarta"].reset(), *login)}

    def attempt(user):
        with closing(clients[protocol](router, user)) as client:
            getattr(client, method)(address.format(user=user))

    allowed, *denied = groups_for(name, protocol)
    for user, (right, _) in zip(denied, grants, strict=True):
        with pytest.raises((ProtonException, JavaError, CommandError), match=f"has no `{right}` grant"):
            attempt(user)
    attempt(allowed)


HOLDS = {
    "user": set(RIGHTS) - {"monitor", "administer"},
    "monitor": {"monitor"},
    "administer": {"monitor", "administer"},
    "operator": set(RIGHTS),
}
# These show each user what it may monitor, which can be nothing.
FILTERED = ["ListQueues", "ListSubscriptions", "ListTopics", "ListConsumers"]
REPORTS = ["Routers", "Connectors", "Links", "Interest", "Lanes", "Parked", "Drops", "Names", "Replications", "Bridges"]
REPORTS += ["Traces", "Connections", "Objects"]
# Names that are valid and unknown, so that no call changes anything.
NOWHERE = {"selection": {"queue": "nowhere"}}
# The rights that each call takes, and its request.
ADMIN_CALLS = {
    **dict.fromkeys(FILTERED, (set(), {})),
    **{f"List{subject}": ({"monitor"}, {}) for subject in REPORTS},
    "GetStatus": ({"monitor"}, {}),
    "SurveyNetwork": ({"monitor"}, {}),
    "Why": ({"monitor"}, {"address": "orders"}),
    "Ping": ({"monitor"}, {"router": "far"}),
    "BrowseOutbox": ({"administer"}, {}),
    "PurgeOutbox": ({"administer"}, {}),
    "RedirectOutbox": ({"administer"}, {}),
    "ForgetRouter": ({"administer"}, {}),
    "RelocateQueue": ({"administer"}, {"name": "nowhere", "to": "far"}),
    "Backup": ({"administer"}, {}),
    "SetTrace": ({"administer"}, {}),
    "BrowseMessages": ({"browse"}, NOWHERE),
    "PurgeMessages": ({"administer"}, NOWHERE),
    "MoveMessages": ({"administer", "receive"}, {**NOWHERE, "to": "orders"}),
    "ReplayMessages": ({"administer", "receive"}, NOWHERE),
    "PauseQueue": ({"administer"}, {"name": "nowhere"}),
    "CreateObject": ({"administer"}, {"object": {"kind": "queue", "name": "orders"}}),
    "DeleteObject": ({"administer"}, {"kind": "queue", "name": "nowhere"}),
    "Reload": ({"administer"}, {"dry_run": True}),
}


@pytest.mark.parametrize("method", admin_pb2.DESCRIPTOR.services_by_name["Admin"].methods_by_name)
def test_each_admin_call_takes_its_grants_and_changes_are_logged(router, method):
    rights, fields = ADMIN_CALLS[method]
    request = getattr(admin_pb2, f"{method}Request")(**fields).SerializeToString()

    def call(user, *metadata):
        with grpc.insecure_channel("{}:{}".format(*router.address("grpc"))) as channel:
            metadata = [("authorization", basic(user)), *metadata] if user else []
            responses = channel.unary_stream(f"/apus.admin.v1.Admin/{method}")(request, PATIENCE, metadata)
            try:
                return b"".join(responses)
            except grpc.RpcError as error:
                return error.code()

    denied = grpc.StatusCode.PERMISSION_DENIED
    assert call(None) == grpc.StatusCode.UNAUTHENTICATED
    assert {user: call(user) != denied for user in HOLDS} == {user: rights <= held for user, held in HOLDS.items()}
    assert call("operator") != grpc.StatusCode.UNIMPLEMENTED
    if method in FILTERED:
        assert call("user") == b""
    if rights - {"monitor"}:
        logged(router, f"asks for {method}Request")

    # `far` is away, so a call that may go there gets as far as looking for a path.
    far = ("apus-router", "far")
    assert [call(user, far) for user in ("user", "keeper")] == [denied, denied]
    assert call("monitor", far) == denied or "administer" not in rights
    assert call("operator", far) == grpc.StatusCode.FAILED_PRECONDITION


def test_a_grant_on_one_queue_shows_and_moves_that_queue_only(router):
    assert [queue["name"] for queue in show(router, "queues", user="keeper")] == ["orders"]
    assert "no `administer` grant" in apus(router, "relocate", "audit", "--to", "far", user="keeper").stderr
    assert "no path to router `far`" in apus(router, "relocate", "orders", "--to", "far", user="keeper").stderr


def test_metrics_take_the_monitor_grant_and_probes_none(router):
    assert [fetch(router, "/metrics", user)[0] for user in (None, "user", "keeper", "monitor")] == [401, 403, 403, 200]
    assert [fetch(router, path) for path in ("/healthz", "/readyz")] == [(200, "healthy\n"), (200, "ready\n")]
