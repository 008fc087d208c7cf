"""The data directory that an earlier release left is opened whole. formats.py says how it was made."""

import json
import shutil
import tarfile

import pytest
from proton import Message

from formats import BACKLOG, KINDS, OBJECTS, SAMPLES, YEAR_2200, hq_of, shop_of, subscriber
from harness.native import Native, api
from harness.store import contents, store
from harness.waiting import wait_until

RECORDS = {
    "bridge": ["foreign"],
    "configuration": ["object"],
    "grpc": ["resumable"],
    "jndi": ["shared"],
    "queues": ["adopted", "definition", "forward", "paused", "seen"],
    "routing": ["epoch", "floor", "interest", "mark", "parked", "router", "sent"],
    "topics": ["registered"],
}


@pytest.fixture(params=[1, 2], ids="format {}".format)
def sample(request, tmp_path):
    with tarfile.open(SAMPLES / f"{request.param}.tar.xz") as archive:
        for entry in archive:
            path = tmp_path / "sample" / entry.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(entry).read())
    return tmp_path / "sample"


def assert_queues_are_whole(network, hq):
    assert hq.receive("backlog", len(BACKLOG)) == BACKLOG
    connection = network.proton(hq)
    sender, receiver = connection.create_sender("kinds"), connection.create_receiver("kinds")
    sender.send(Message(id="ID:first", body="a resend", durable=True))
    assert hq.drops() == {"duplicate": 1}
    for fields in KINDS:
        message = receiver.receive()
        assert {name: getattr(message, name) for name in fields} == fields
    failed, dead = (connection.create_receiver(queue).receive() for queue in ["failed", "dlq"])
    assert (failed.body, failed.delivery_count) == ("failed once", 1)
    assert (dead.body, dead.properties["ApusOriginalDestination"]) == ("rejected", "failed")
    assert hq.command("receive", "later", "--idle-timeout", "100ms").stdout == "", f"it is due at {YEAR_2200}"
    assert hq.queue("later")["messages"] == 1
    assert (hq.queue("adopted")["full"], hq.receive("adopted", 1)) == (True, ["came along"])


def assert_subscriptions_go_on(network, hq):
    for region in "us", "eu":
        hq.command("send", "topic:sales.jam", f"new in {region}", "--property", f"region={region}")
    receiver = subscriber(network, hq, "sales.>", "region = 'eu'")
    assert [receiver.receive().body for _ in range(2)] == ["sold in eu", "new in eu"]
    assert hq.receive("registered", 4) == ["sold in eu", "sold in us", "new in us", "new in eu"]


def assert_objects_are_in_effect(hq):
    made = {(it["kind"], it["name"], it["problem"]) for it in hq.show("objects") if it["owner"] == "api"}
    assert made == {(kind, name, None) for kind, name, *_ in OBJECTS}
    assert (hq.queue("made")["paused"], hq.queue("made")["full"]) == (True, True)
    hq.command("resume", "made")
    assert hq.receive("nickname", 1) == ["held back"]


def assert_absent_cloud_is_remembered(hq):
    assert json.loads(hq.command("lookup", "mail", "--json").stdout)["address"] == "moved@cloud"
    hq.send("moved", ["forwarded"])
    hq.send("topic:news", ["wanted there"])
    assert sum(lane["messages"] for lane in hq.show("lanes") if lane["target"] == "cloud") == 2


@pytest.mark.parametrize("salvaged", [False, True], ids=["as it is", "salvaged"])
def test_every_part_of_a_directory_is_whole(network, sample, salvaged):
    store("verify", sample / "hq")
    kinds = {f"{swiftlet}/{kind}" for swiftlet, kinds in RECORDS.items() for kind in kinds}
    assert kinds - contents(sample / "hq")["records"].keys() == set()
    broker = network.router("broker", queues={"foreign": {}}).start()
    hq, shop = hq_of(network, broker), shop_of(network)
    if salvaged:
        store("salvage", sample / "hq", hq.data_dir)
    else:
        shutil.copytree(sample / "hq", hq.data_dir)
    hq.start()

    assert_queues_are_whole(network, hq)
    assert_subscriptions_go_on(network, hq)
    assert_objects_are_in_effect(hq)
    assert_absent_cloud_is_remembered(hq)
    assert broker.receive("foreign", 1) == ["for the other broker"]
    resuming = api.SendRequest(open={"address": "inbox", "resumable": {"token": "kept", "resume": True}})
    assert next(Native(network, hq).stub.Send(iter([resuming]))).opened.earlier_messages == 1

    depot = network.router("depot", queues={"stock": {}, "parcels": {}}).dial(hq).start()
    assert depot.receive("stock", 2) + depot.receive("parcels", 2) == ["from hq 1", "from hq 2", "parked 1", "parked 2"]

    # It sends its lane again, and only the stored mark keeps hq from taking that twice.
    shutil.copytree(sample / "shop", shop.data_dir)
    assert shop.start().backlog() == 2
    shop.stop().dial(hq).start().send("inbox@hq", ["from shop 3"])
    wait_until(lambda: shop.backlog() == 0, "hq has acknowledged them")
    assert hq.receive("inbox", 4) == ["from shop 1", "from shop 2", "resumable", "from shop 3"]
