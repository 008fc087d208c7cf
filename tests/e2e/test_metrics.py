"""What /metrics says of a router with a backlog, a dead link and a broken bridge."""

import re
import time
from pathlib import Path

from harness.secured import PASSWORD, apus, fetch, open_management, output
from harness.waiting import wait_until
from harness.why import version

MANUAL = Path(__file__).resolve().parents[2] / "docs/monitoring.md"
SECRET = "sixteen characters"


def scrape(router):
    lines = fetch(router, "/metrics", "ops")[1].splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    assert len(dict(samples)) == len(samples), "a series appears twice"
    return {series: float(value) for series, value in samples}


def test_metrics_show_progress_and_a_dead_link_leaves_the_router_healthy(network):
    def auth(peer):
        rights = {right: [">@*"] for right in ("administer", "send", "receive", "durable")}
        users = {"ops": {"password": PASSWORD, "groups": ["all"]}}
        return {"users": users, "groups": {"all": rights}, "routers": {peer: {"secret": SECRET, "groups": ["all"]}}}

    hq = network.router("hq", queues={"orders": {}}, auth=auth("shop")).start()
    bridges = {"foreign": {"legacy": {"url": network.router("nowhere").amqp_url, "destination": "queue:old"}}}
    jndi = {"replications": {"copy": {"enabled": True, "file": "names.properties"}}}
    shop = network.router("shop", queues={"tips": {}}, topics={"news": {}}, bridges=bridges, jndi=jndi, auth=auth("hq"))
    open_management(shop).dial(hq).start()
    wait_until(lambda: scrape(shop).get('apus_router_reachable{router="hq"}'), "the link is up")
    output(shop, "receive", "topic:news", "--durable", "ledger", "--idle-timeout", "1ms", user="ops")
    for address in "orders@hq", "tips", "tips", "topic:news", "legacy":
        output(shop, "send", address, "tea", user="ops")
    output(shop, "receive", "tips", "--count", "1", user="ops")
    apus(shop, "show", "queues", user="ops", password="wrong")
    login = {"user": "ops", "password": PASSWORD, "allow_insecure_mechs": True}
    _subscribers = [network.proton(shop, **login).create_receiver("news") for _ in range(2)]
    lane = '{router="hq",queue="orders"}'
    wait_until(lambda: f"apus_lane_last_acknowledged_timestamp_seconds{lane}" in scrape(shop), "hq has acknowledged")
    assert scrape(shop)['apus_link_sent_bytes_total{router="hq",connector="link0",direction="dialled"}'] > 0

    hq.kill()
    wait_until(lambda: scrape(shop)['apus_connector_up{connector="link0"}'] == 0, "the link is down")
    output(shop, "send", "orders@hq", "tea", user="ops")
    wait_until(lambda: scrape(shop)[f"apus_lane_oldest_message_age_seconds{lane}"] > 0, "the message has an age")
    assert fetch(shop, "/healthz")[0] == 200

    metrics, ledger = scrape(shop), '{topic="news",subscription="ledger",client_id="ledger"}'
    exact = {
        f'apus_build_info{{name="shop",version="{version()}"}}': 1,
        f"apus_lane_messages{lane}": 1,
        'apus_outbox_messages{router="hq"}': 1,
        'apus_queue_enqueued_messages_total{queue="tips"}': 2,
        'apus_queue_dequeued_messages_total{queue="tips"}': 1,
        'apus_queue_oldest_message_age_seconds{queue="dlq"}': 0,
        f"apus_subscription_messages{ledger}": 1,
        'apus_subscription_consumers{topic="news",subscription="",client_id=""}': 2,
        'apus_bridge_running{bridge="legacy"}': 0,
        'apus_bridge_waiting_messages{bridge="legacy"}': 1,
        'apus_replication_up{replication="copy"}': 1,
        'apus_connections{protocol="amqp"}': 2,
        'apus_failed_logins_total{listener="grpc"}': 1,
        'apus_failed_logins_total{listener="amqp"}': 0,
    }
    assert {series: metrics.get(series) for series in exact} == exact
    for series in [
        'apus_queue_oldest_message_age_seconds{queue="tips"}',
        'apus_bridge_oldest_message_age_seconds{bridge="legacy"}',
        f"apus_subscription_unattended_seconds{ledger}",
        "apus_memory_resident_bytes",
        "apus_disk_available_bytes",
    ]:
        assert metrics[series] > 0, series
    assert metrics["apus_journal_bytes"] == sum(file.stat().st_size for file in shop.data_dir.glob("journal/*"))
    down_since = metrics['apus_connector_since_timestamp_seconds{connector="link0"}']
    assert metrics["apus_start_timestamp_seconds"] <= down_since <= time.time()

    families = re.findall(r"^# TYPE (\w+) (\w+)$", fetch(shop, "/metrics", "ops")[1], re.MULTILINE)
    served = {name + "_total" * (kind == "counter") for name, kind in families}
    assert set(re.findall(r"`(apus_\w+)`", MANUAL.read_text())) == served
