"""Makes the sample of the current store format: `make format-sample`. A committed one is never made again."""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from proton import Delivery, Message, int32, symbol
from proton.reactor import Container, DurableSubscription, Selector

from harness.native import Native, api
from harness.network import Network
from harness.store import contents
from harness.waiting import wait_until

SAMPLES = Path(__file__).resolve().parents[1] / "formats"
YEAR_2200 = 7_258_118_400

BACKLOG = [f"order {number} {'.' * 2000}" for number in range(1500)]
KINDS = [
    {"body": "urgent", "priority": 9},
    {"body": "tea für zwei", "id": "ID:first", "correlation_id": "c", "reply_to": "answers@shop", "group_id": "g"},
    {"body": b"\x00\xff", "inferred": True, "content_type": symbol("application/octet-stream")},
    {"body": b"\xac\xed", "inferred": True, "content_type": symbol("application/x-java-serialized-object")},
    {"body": {"cups": int32(2), "hot": True}, "properties": {"shop": "soho", "amount": 4.5}},
    {"body": [1, "two"], "inferred": True},
    {"body": None, "subject": "no body"},
    {"body": "large " * 500_000},
    {"body": "expires", "expiry_time": YEAR_2200},
]
OBJECTS = [
    ["queue", "made", "max-messages=1"],
    ["topic", "made.>", "global=false"],
    ["bridge", "topic:made.>", "to=queue:made"],
    ["alias", "nickname", "to=made"],
    ["static-route", "island", "via=depot"],
    ["remote-queue", "stock@island"],
    ["connection-factory", "Billing", "client-id=billing"],
]


def hq_of(network, broker):
    """The router whose directory is kept. `broker` is the other end of its bridge."""
    return network.router(
        "hq",
        store={"segment-size": "1MiB"},
        queues={name: {} for name in ["kinds", "backlog", "failed", "later", "inbox", "registered", "moved"]},
        topics={"sales.>": {}, "news": {}},
        routing={"static-routes": {"depot": {}}},
        bridges={"foreign": {"legacy": {"url": broker.amqp_url, "destination": "queue:foreign"}}},
    )


def shop_of(network):
    """A neighbour whose directory is kept too, from before `hq` acknowledged its lane."""
    routes = {"hq": {}, "depot": {"via": "hq"}}
    return network.router("shop", store={"segment-size": "1MiB"}, routing={"static-routes": routes})


def subscriber(network, router, topic, selector=None):
    container = Container()
    container.container_id = "billing"
    options = [DurableSubscription(), *([Selector(selector)] if selector else [])]
    return network.proton(router, container=container).create_receiver(topic, name="audit", options=options)


def fill_queues(network, hq):
    hq.send("backlog", ["consumed", *BACKLOG])
    hq.receive("backlog", 1)
    connection = network.proton(hq)
    sender = connection.create_sender("kinds")
    for fields in [*KINDS[1:], KINDS[0]]:
        sender.send(Message(durable=True, **fields))
    delay = {symbol("x-opt-delivery-time"): YEAR_2200 * 1000}
    connection.create_sender("later").send(Message(body="delayed", durable=True, annotations=delay))
    hq.send("failed", ["rejected", "failed once"])
    receiver = connection.create_receiver("failed", credit=0)
    receiver.receive()
    receiver.reject()
    receiver.receive()
    receiver.fetcher.unsettled[0].local.failed = True
    receiver.settle(Delivery.MODIFIED)
    connection.close()
    hq.send("legacy", ["for the other broker"])
    hq.send("stock@depot", ["from hq 1", "from hq 2"])


def subscribe(network, hq):
    subscriber(network, hq, "sales.>", "region = 'eu'").connection.close()
    registration = {"client_id": "till", "name": "copy", "topic": "sales.>", "queue": "registered"}
    Native(network, hq).stub.RegisterSubscription(api.RegisterSubscriptionRequest(registration=registration))
    for region in "eu", "us":
        hq.command("send", "topic:sales.tea", f"sold in {region}", "--property", f"region={region}")


def manage(hq):
    for arguments in OBJECTS:
        hq.command("create", *arguments)
    hq.command("pause", "made")
    hq.send("topic:made.news", ["held back"])


def meet_cloud(network, hq):
    aliases = {"mail": {"to": "moved", "shared": True}}
    cloud = network.router(
        "cloud", queues={"adopted": {"max-messages": 1}}, topics={"news": {}}, jndi={"aliases": aliases}
    )
    cloud.dial(hq).start().wait_for_route(hq)
    subscriber(network, cloud, "news").connection.close()
    cloud.send("adopted", ["came along"])
    cloud.command("relocate", "adopted", "--to", "hq")
    hq.command("relocate", "moved", "--to", "cloud")
    hq.wait_for_depth("adopted", 1)
    wait_until(lambda: hq.show("interest"), "hq has heard of the subscription")

    def has_floor():
        # A floor replaces a mark once the lane has been idle for a minute.
        with tempfile.TemporaryDirectory() as scratch:
            hq.command("backup", f"{scratch}/copy")
            return "routing/floor" in contents(f"{scratch}/copy")["records"]

    wait_until(has_floor, "the lane from cloud has left a floor", patience=200)
    cloud.stop()


def meet_shop(network, hq, kept):
    shop = shop_of(network).start()
    shop.send("inbox@hq", ["from shop 1", "from shop 2"])
    shutil.copytree(shop.stop().data_dir, kept)
    shop.dial(hq).start().send("parcels@depot", ["parked 1", "parked 2"])
    hq.wait_for_depth("inbox", 2)
    wait_until(lambda: sum(lane["messages"] for lane in hq.show("parked")) == 2, "hq has parked them")
    shop.stop()


def make(network, directory):
    hq = hq_of(network, broker=network.router("broker")).start()
    meet_cloud(network, hq)
    fill_queues(network, hq)
    subscribe(network, hq)
    manage(hq)
    meet_shop(network, hq, directory / "shop")
    opening = api.SendRequest(open={"address": "inbox", "resumable": {"token": "kept"}})
    list(Native(network, hq).stub.Send(iter([opening, api.SendRequest(message={"text": "resumable"})])))
    # Killed, so that whoever opens it has commits to replay.
    shutil.copytree(hq.kill().data_dir, directory / "hq")

    sample = SAMPLES / f"{contents(directory / 'hq')['format']}.tar.xz"
    if sample.exists():
        sys.exit(f"{sample} exists, and later releases must open it as it is")
    SAMPLES.mkdir(exist_ok=True)
    with tarfile.open(sample, "w:xz") as archive:
        for file in sorted([*directory.glob("hq/journal/*"), *directory.glob("shop/journal/*")]):
            entry = tarfile.TarInfo(str(file.relative_to(directory)))
            entry.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(entry, content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Network(Path(scratch)) as network:
        make(network, Path(scratch))
