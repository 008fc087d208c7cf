"""`apus backup`, a restore, and the tools for a damaged data directory."""

import json
import shutil
import signal
import threading

import pytest

from harness.ledger import assert_nothing_left
from harness.router import PORTS, binary
from harness.store import contents, digests, overwrite, store
from harness.waiting import wait_until


def bulky(numbers):
    return [f"{number:06}{'.' * 5000}" for number in numbers]


@pytest.fixture
def hq(network):
    return network.router("hq", queues={"orders": {}, "busy": {}}, store={"segment-size": "1MiB"}).start()


def replace_data(router, directory):
    shutil.rmtree(router.data_dir)
    shutil.copytree(directory, router.data_dir)


def test_a_backup_under_load_is_one_instant_and_restores_a_lost_disk(network, hq, tmp_path):
    hq.send("orders", bulky(range(1000)))
    url = f"http://{hq.host}:{PORTS['grpc']}"
    consumer = network.spawn("consumer", [binary(), "receive", "busy", "--url", url])
    sent, done = [], threading.Event()

    def produce():
        while not done.is_set():
            numbers = range(len(sent), len(sent) + 200)
            hq.send("busy", bulky(numbers))
            hq.send("orders", bulky([1000 + len(sent) // 200]))
            sent.extend(numbers)

    producer = threading.Thread(target=produce)
    producer.start()
    try:
        wait_until(lambda: len(consumer.output) > 600, "the load is under way")
        confirmed = 1000 + len(sent) // 200
        assert "backed up router hq" in hq.command("backup", tmp_path / "backups" / "monday").stderr
    finally:
        done.set()
        producer.join()
    consumer.close()
    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["monday"]
    assert "no damage" in store("verify", tmp_path / "backups" / "monday").stdout

    replace_data(hq.kill(), tmp_path / "backups" / "monday")
    orders, busy = hq.start().queue("orders")["messages"], hq.queue("busy")["messages"]
    assert orders >= confirmed
    assert hq.receive("orders", orders) == bulky(range(orders))
    if busy:
        numbers = [int(body[:6]) for body in hq.receive("busy", busy)]
        assert numbers == list(range(numbers[0], numbers[0] + busy))
        # The two queues were fed in turns, so each tells how far the other must have been.
        assert (orders - 1000) * 200 <= numbers[-1] + 1 <= (orders - 999) * 200


def test_a_restored_origin_repeats_nothing_at_its_target_and_its_lane_goes_on(network, hq, tmp_path):
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    hq.stop()
    shop.send("orders@hq", ["in the backup"])
    shop.command("backup", tmp_path / "backup")
    shop.send("orders@hq", ["after the backup"])
    assert hq.start().receive("orders", 2) == ["in the backup", "after the backup"]

    replace_data(shop.kill(), tmp_path / "backup")
    shop.start().send("orders@hq", ["after the restore"])

    assert hq.receive("orders", 1) == ["after the restore"]
    assert_nothing_left(shop, hq)


@pytest.mark.parametrize("mishap", ["cut", signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_backup_holds_up_nobody_and_a_broken_one_leaves_nothing_usable(network, hq, tmp_path, mishap):
    hq.send("orders", bulky(range(1500)))
    backups, proxy = tmp_path / "backups", network.proxy(hq, "grpc")
    if mishap == "cut":
        proxy.cut_at = ("to-dialler", 3 << 20)
    else:
        proxy.bytes_per_second = 50_000
    backup = network.spawn("backup", [binary(), "backup", backups / "new", "--url", proxy.routing_url])
    if mishap != "cut":
        backup.wait_until(lambda: list(backups.glob("*/journal/*.log")), "it has begun")
        assert hq.receive("orders", 1500) == bulky(range(1500))
        hq.send("busy", bulky(range(500)))
        backup.send_signal(mishap)

    assert backup.wait() != 0
    if mishap == signal.SIGKILL:
        (left,) = backups.iterdir()
        assert left.name.startswith(".unfinished-")
        assert "identity" in store("verify", left, status=1).stderr
    else:
        assert "no backup was made" in "".join(backup.log)
        assert list(backups.iterdir()) == []


def test_the_tools_refuse_what_would_destroy_or_mislead(hq, tmp_path):
    assert "exists already" in hq.command("backup", tmp_path, status=1).stderr
    assert "a router is running" in store("verify", hq.data_dir, status=1).stderr
    assert "holds no `journal`" in store("inspect", tmp_path, status=1).stderr
    before = digests(hq.stop().data_dir)
    assert "exists already" in store("salvage", hq.data_dir, tmp_path, status=1).stderr
    assert "is inside" in store("salvage", hq.data_dir, hq.data_dir / "new", status=1).stderr
    assert digests(hq.data_dir) == before


def test_an_old_damaged_body_is_passed_over_and_spoils_a_backup_until_it_is_salvaged(hq, tmp_path):
    bodies = bulky(range(1000))
    hq.send("orders", bodies)
    (name,) = overwrite(hq.stop().data_dir, b"000007....", b"rust")

    assert hq.start().receive("orders", 20) == bodies[:7] + bodies[8:21]
    assert any(f"{name} is damaged at offset" in line for line in hq.process.log)
    assert "backup.damaged" in hq.command("backup", tmp_path / "backup", status=1).stderr
    assert not (tmp_path / "backup").exists()

    assert "lost: 1 of 980 messages of queue `orders`" in store("verify", hq.stop().data_dir, status=1).stdout
    store("salvage", hq.data_dir, tmp_path / "new")
    replace_data(hq, tmp_path / "new")
    assert hq.start().receive("orders", 979) == bodies[21:]
    assert_nothing_left(hq)


def test_a_salvaged_origin_delivers_the_rest_of_its_lane_once_and_in_order(network, hq, tmp_path):
    shop = network.router("shop").dial(hq).start()
    shop.wait_for_route(hq)
    shop.send("orders@hq", ["delivered"])
    assert hq.receive("orders", 1) == ["delivered"]
    wait_until(lambda: shop.backlog() == 0, "it is acknowledged")
    hq.stop()
    shop.send("orders@hq", ["first", "rotten one", "third"])
    (name,) = overwrite(shop.stop().data_dir, b"rotten one", b"rust")
    before = digests(shop.data_dir)
    assert shop.launch().wait() == 1
    assert "apus store salvage" in "".join(shop.process.log)

    report = json.loads(store("salvage", shop.data_dir, tmp_path / "new", "--json").stdout)

    assert digests(shop.data_dir) == before
    assert ({damage["file"] for damage in report["damage"]}, report["lost_commits"]) == ({name}, [])
    assert [(queue["kind"], queue["messages"], queue["lost"]) for queue in report["queues"] if queue["lost"]] == [
        ("lane", 2, 1)
    ]
    replace_data(shop, tmp_path / "new")
    shop.start().send("orders@hq", ["fourth"])
    assert hq.start().receive("orders", 3) == ["first", "third", "fourth"]
    assert_nothing_left(shop, hq)


def test_a_salvage_without_the_records_of_a_queue_and_of_its_run_still_starts_and_delivers(network, hq, tmp_path):
    shop = network.router("shop", auto_create=True, routing={"static-routes": {"hq": {}}}).start()
    # Each send is synced, so the records are in other writes than the messages.
    shop.command("receive", "forgotten", "--idle-timeout", "10ms")
    shop.send("dlq", ["between"])
    shop.send("forgotten", ["orphan"])
    shop.send("orders@hq", ["far"])
    overwrite(shop.stop().data_dir, b"routing/epoch/", b"rust")
    overwrite(shop.data_dir, b"forgotten", b"rust", places=1)

    assert "lost: up to" in store("salvage", shop.data_dir, tmp_path / "new").stdout

    orphans = [queue for queue in contents(tmp_path / "new")["queues"] if queue["name"].startswith("salvaged.")]
    replace_data(shop, tmp_path / "new")
    shop.dial(hq).start()
    assert "orphan" in [body for queue in orphans for body in shop.receive(queue["name"], queue["messages"])]
    assert hq.receive("orders", 1) == ["far"]
