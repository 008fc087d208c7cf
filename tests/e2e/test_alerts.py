"""The alerts and the dashboard use only what a router really tells a scraper that is set up as documented."""

import base64
import json
import re
import ssl
import urllib.request

from harness.deployed import DEPLOY, PORT_OFFSET, Running, apus, login, yaml
from harness.waiting import wait_until

# Prometheus adds these itself.
SCRAPE_LABELS = {"instance", "job"}
# It has a sample only while the router refuses work.
LABELS_IF_EMPTY = {"apus_trouble": {"subject"}}


def uses():
    """Each query, with the text that shows its labels."""
    for group in yaml.load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]:
        for rule in group["rules"]:
            yield rule["expr"], re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))
    for panel in json.loads((DEPLOY / "grafana/apus.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            yield target["expr"], re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))


def lacking(page):
    samples = re.findall(r"^(apus_\w+)(\{.*\})? ", page, re.MULTILINE)
    known = {name: labels for name, labels in LABELS_IF_EMPTY.items() if f"# TYPE {name} " in page}
    known |= {name: set(re.findall(r'(\w+)="', labels)) for name, labels in samples}
    for query, shown in uses():
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        labels = {*shown, *grouped, *re.findall(r'(\w+)(?:=|!=|=~)"', query)} - SCRAPE_LABELS
        for name in re.findall(r"apus_\w+", query):
            if name not in known or not labels <= known[name]:
                yield name, labels


def test_every_metric_and_label_that_they_use_is_on_a_real_page(network, tmp_path):
    host = network._claim_host()
    apus("init", f"hq={host}", f"shop={host}", "--topology", "ring", "--dir", tmp_path, "--port-offset", PORT_OFFSET)
    broker = network.router("broker", queues={"far": {}}).start()
    more = {
        "auto-create": True,
        "bridges": {"foreign": {"legacy": {"url": broker.amqp_url, "destination": "queue:far"}}},
        "jndi": {"replications": {"apps": {"enabled": True, "file": "jndi.properties"}}},
        "routing": {"static-routes": {"away": {"via": "shop"}}},
    }
    for name, keys in [("shop", more | {"routing": {}}), ("hq", {"auto-create": True, "routing": more["routing"]})]:
        file = tmp_path / name / "apus.yaml"
        file.with_name("more.yaml").write_text(json.dumps(keys))
        file.write_text(file.read_text().replace("[users.yaml]", "[users.yaml, more.yaml]"))
    hq, shop = (Running(network, tmp_path / name / "apus.yaml", **login(tmp_path, "admin")) for name in ["hq", "shop"])
    hq.command("send", "orders@away", "parked")
    for address in ["orders@hq", "legacy"]:
        shop.command("send", address, "tea")
    shop.command("receive", "topic:prices", "--durable", "till", "--idle-timeout", "1ms")

    [job] = yaml.load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    user, logins = job["basic_auth"], tmp_path / "logins"
    credentials = f"{user['username']}:{(logins / user['password_file']).read_text().strip()}"
    tls = ssl.create_default_context(cafile=logins / job["tls_config"]["ca_file"])
    scraper = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    scraper.addheaders = [("Authorization", f"Basic {base64.b64encode(credentials.encode()).decode()}")]

    def is_complete():
        with scraper.open(f"{job['scheme']}://{shop.address('management')}/metrics") as page:
            missing = list(lacking(page.read().decode()))
        print("missing:", missing)
        return not missing

    assert list(lacking(""))
    wait_until(is_complete, "the page has all that is used")
