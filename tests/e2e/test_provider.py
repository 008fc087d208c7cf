"""The Java provider's tree of names: listing, subcontexts and bindings."""

import pytest

from harness.jms import JavaError
from harness.waiting import wait_until

QPID = "org.apache.qpid.jms"


def is_gone(jndi, name):
    try:
        jndi.lookup(name)
    except JavaError as error:
        return str(error).startswith("NameNotFoundException")
    return False


def test_a_listing_has_each_name_once_as_a_lookup_gives_it(network, jndi):
    # By name `afar` would win, and by route cost it does not.
    afar = network.router("afar", queues={"both": {}, "till": {}, "archive": {}, "mixed": {}}).start()
    near = network.router("near", queues={"both": {}}, topics={"mixed": {}}).dial(afar).start()
    aliases = {"old": "archive", "dangling": "nothing", "mail": "mailout@depot"}
    shop = network.router(
        "shop",
        queues={"till": {}},
        routing={"static-routes": {"depot": {}}},
        jndi={"aliases": aliases, "remote-queues": ["stock@depot"]},
    )
    shop.dial(near).start().wait_for_route(afar)
    factory = f"JmsConnectionFactory {shop.amqp_url}"

    bindings = jndi.open(shop.amqp_url).bindings("")

    assert bindings == {
        "ConnectionFactory": factory,
        "QueueConnectionFactory": factory,
        "TopicConnectionFactory": factory,
        "archive": "JmsQueue archive@afar",
        "both": "JmsQueue both@near",
        "dlq": "JmsQueue dlq@shop",
        "mail": "JmsQueue mailout@depot",
        "mixed": "JmsTopic mixed",
        "old": "JmsQueue archive@afar",
        "stock@depot": "JmsQueue stock@depot",
        "till": "JmsQueue till@shop",
    }
    assert bindings == {name: jndi.lookup(name) for name in bindings}
    assert jndi.list("") == {name: f"{QPID}.{found.split()[0]}" for name, found in bindings.items()}


def test_slashes_make_subcontexts_across_routers(network, jndi):
    odd = ["jms/it's \"ü\\", "jms/end/", "jms//double"]
    hq = network.router("hq", queues={name: {} for name in ["jms/eu/orders", "far/away", "jmsx", *odd]}).start()
    shop = network.router("shop", queues={"jms/till": {}, "jms/till/returns": {}}).dial(hq).start()
    shop.wait_for_route(hq)
    jndi.open(shop.amqp_url)

    for root in "", "java:comp/env/", "java:/comp/env/":
        assert jndi.lookup(f"{root}jms/eu/orders") == "JmsQueue jms/eu/orders@hq"
        assert jndi.lookup(f"{root}far") == jndi.lookup(f"{root}far/") == "Context far"
        assert jndi.list(root)["jms"] == "javax.naming.Context"
        assert jndi.list(f"{root}jms/eu") == {"orders": f"{QPID}.JmsQueue"}
    for name in "jm", "jms/e", "jms/eu/orders/x", "java:comp/envjms/till":
        assert is_gone(jndi, name)
        with pytest.raises(JavaError, match=r"^NameNotFoundException"):
            jndi.list(name)
    with pytest.raises(JavaError, match=r"^NotContextException"):
        jndi.list("jms/eu/orders")

    jndi.enter("java:comp/env")
    assert jndi.enter("jms") == "Context jms"
    bindings = jndi.bindings("")
    assert bindings == {
        "eu": "Context jms/eu",
        "till": "JmsQueue jms/till@shop",
        **{name.removeprefix("jms/"): f"JmsQueue {name}@hq" for name in odd},
    }
    assert bindings == {name: jndi.lookup(name) for name in bindings}
    assert jndi.bindings("till") == {"returns": "JmsQueue jms/till/returns@shop"}
    assert jndi.lookup("eu/orders@hq") == "JmsQueue jms/eu/orders@hq"


def test_ten_thousand_names_of_another_router_are_listed(network, jndi):
    names = [f"{number:05}-{'x' * 60}" for number in range(10_000)]
    hq = network.router("hq", queues={"orders": {}}, jndi={"aliases": {f"many/{name}": "orders" for name in names}})
    shop = network.router("shop", jndi={"lookup-timeout": "10m"}).dial(hq.start()).start()
    shop.wait_for_route(hq)

    assert list(jndi.open(shop.amqp_url).bindings("many").items()) == [(name, "JmsQueue orders@hq") for name in names]


@pytest.mark.parametrize(("kind", "asked"), [("queue", "shop"), ("topic", "shop"), ("topic", "hq")])
def test_a_bound_temporary_destination_gets_messages_until_it_ends(jndi, hq, shop, kind, asked):
    jndi.open(hq.amqp_url).connect("ConnectionFactory")
    first, second = jndi.temporary(kind), jndi.temporary(kind)
    jndi.bind("java:comp/env/replies/till", first)

    jndi.open({"hq": hq, "shop": shop}[asked].amqp_url).connect("ConnectionFactory")
    assert jndi.bindings("replies") == {"till": f"JmsTemporary{kind.title()} {first}"}
    jndi.send("replies/till", "one")
    assert jndi.receive(first) == "one"

    with pytest.raises(JavaError, match=r"^NameAlreadyBoundException"):
        jndi.bind("replies/till", second)
    jndi.rebind("replies/till", second)
    jndi.spring_send(kind, "replies/till", "two")
    assert jndi.receive(second) == "two"

    for _ in range(2):
        jndi.unbind("replies/till")
        assert is_gone(jndi, "replies/till")
        assert is_gone(jndi, "replies")

    jndi.bind("again", first)
    jndi.disconnect()
    wait_until(lambda: is_gone(jndi, "again"), "the name ends with its destination")
    with pytest.raises(JavaError, match=r"^NameNotFoundException"):
        jndi.bind("again", first)


def test_a_binding_cannot_take_a_configured_or_invalid_name(jndi, hq):
    jndi.open(hq.amqp_url).connect("ConnectionFactory")
    address = jndi.temporary("queue")

    with pytest.raises(JavaError, match=r"^NameAlreadyBoundException.*orders"):
        jndi.bind("orders", address)
    with pytest.raises(JavaError, match=r"^NoPermissionException.*orders"):
        jndi.rebind("orders", address)
    with pytest.raises(JavaError, match=r"^NoPermissionException.*ConnectionFactory"):
        jndi.unbind("ConnectionFactory")
    for name in "a@b@c", " padded", "x" * 256:
        with pytest.raises(JavaError, match=r"^InvalidNameException"):
            jndi.bind(name, address)
    assert jndi.lookup("orders") == "JmsQueue orders@hq"


def test_spring_resolves_names_and_falls_back_where_there_is_none(network, jndi):
    hq = network.router("hq", queues={"orders": {}, "made.>": {}}, jndi={"aliases": {"jms/Orders": "orders"}}).start()
    jndi.open(hq.amqp_url)

    jndi.spring_send("queue", "jms/Orders", "resolved")
    jndi.spring_send("queue", "made.now", "dynamic")

    assert hq.receive("orders", 1) == ["resolved"]
    assert hq.receive("made.now", 1) == ["dynamic"]
