"""The console in Chromium, on a network of three routers."""

import re
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from proton import Message
from proton.reactor import DurableSubscription

from harness.browser import Console, chromium, other_site, post
from harness.network import Network
from harness.secured import PASSWORD, basic, fetch, open_management, output
from harness.waiting import wait_until

HOSTILE = "<img src=x onerror=console.log(1)><script>console.log(2)</script>\"'&amp; `x` \u202e"
HOSTILE_NAME = "<img src=x onerror=console.log(3) \"'&a=#%2f/"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    directory = tmp_path_factory.mktemp("console")
    with Network(directory) as network:
        queues = {name: {} for name in ["orders", "audit", "keys", "kept", "spare", "paged", HOSTILE_NAME]}
        bridges = {"local": [{"source": "topic:sales.>", "targets": [{"to": "queue:audit"}]}]}
        replications = {"apps": {"enabled": True, "file": str(directory / "jndi.properties")}}
        jndi = {"aliases": {"mailqueue": "mail@shop"}, "replications": replications}
        shop = network.router("shop", queues={"mail": {"max-deliveries": 1}}).start()
        depot = network.router("depot", queues={"stock": {}}).dial(shop).start()
        legacy = {"kind": "queue", "url": depot.amqp_url, "destination": "queue:stock"}
        bridges["foreign"] = {"legacy": {**legacy, "reconnect": [{"every": "200ms"}]}}
        hq = network.router("hq", queues=queues, topics={"sales.>": {}}, bridges=bridges, jndi=jndi).dial(shop, depot)
        open_management(hq, hosts=["console.test"]).start()
        wait_until(lambda: len(hq.show("links")) == len(depot.show("links")) == 2, "the triangle is closed")
        hq.wait_for_route(shop)
        hq.wait_for_route(depot)
        yield SimpleNamespace(hq=hq, shop=shop, depot=depot)


@pytest.fixture(scope="module")
def browser(sites):
    with chromium(f"--host-resolver-rules=MAP *.test {sites.hq.host}") as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    return Console(browser.new_context(reduced_motion="reduce"))


@pytest.fixture
def visit(network, browser, tab):
    def visit(host, place, **options):
        """With options, it gets a browser context of its own."""
        console = Console(network.enter_context(browser.new_context(**options))) if options else tab
        network.callback(console.check)
        return console.visit(host, place)

    return visit


def test_each_view_shows_what_the_routers_have(network, sites, visit):
    hq = sites.hq
    client = network.proton(hq)
    client.create_receiver("sales.eu", name="billing", credit=0, options=DurableSubscription())
    hq.send("topic:sales.eu", ["tea"])
    console = visit(hq.host, "network")
    expect(console.page.locator(".site strong")).to_have_text(["depot", "hq", "shop"])
    expect(console.tile("Links up")).to_have_text("3 of 3")
    console.button("shop, up").click()
    expect(console.panel).to_contain_text(re.compile(r"Round tripshop: [\d.]+ ms"))

    for view, texts in {
        "Queues": ["audit", "no consumer"],
        "Topics": ["sales.>", "network"],
        "Drops": ["no-subscriber"],
        "Bridges": ["topic:sales.>", "running", "queue:audit"],
        "Connections": ["amqp", client.container.container_id, " ago"],
        "Consumers": ["topic:sales.eu", "billing"],
        "JNDI names": ["mailqueue", "mail@shop"],
        "Replications": ["apps", "up", "jndi.properties"],
        "Subscriptions": ["sales.eu", "billing", "durable"],
    }.items():
        console.page.get_by_role("link", name=view).click()
        expect(console.row(re.compile(".*".join(map(re.escape, texts))))).to_have_count(1)
    console.row("billing").click()
    expect(console.row("tea")).to_have_count(1)
    console.open("parked")
    expect(console.page.get_by_text("No other router's messages are parked")).to_be_visible()
    console.open("names?scope=network&filter=stock")
    expect(console.row("stock@depot")).to_have_count(1)
    console.open("queues")
    console.page.get_by_label("Router").select_option("depot")
    expect(console.row("stock")).to_have_count(1)
    expect(console.row("orders")).to_have_count(0)
    expect(console.banners).to_be_empty()


def test_an_outage_shows_with_its_cause_and_moves_nothing_on_the_map(sites, visit):
    hq, depot = sites.hq, sites.depot
    console = visit(hq.host, "network")
    expect(console.tile("Links up")).to_have_text("3 of 3")
    places = "sites => sites.map(site => site.title + site.style.cssText)"
    before = console.page.locator(".site").evaluate_all(places)

    depot.kill()
    hq.wait_for_outage(depot)
    hq.send("stock@depot", ["a", "b"])
    expect(console.button("depot, away, 2 waiting for it")).to_be_visible()
    expect(console.page.locator(".edge.down")).to_have_count(2)
    expect(console.panel).to_contain_text(re.compile(f"hq has dialled {depot.routing_url} for .*refused", re.I))
    assert console.page.locator(".site").evaluate_all(places) == before

    wait_until(lambda: any(bridge["state"] == "degraded" for bridge in hq.show("bridges")), "the bridge fails")
    console.press(".")
    console.page.get_by_role("link", name="Bridge legacy on hq is degraded").click()
    expect(console.panel).to_contain_text(re.compile("^legacy.*degraded"))
    console.page.go_back()

    console.page.get_by_role("link", name="hq holds 2 messages for depot").click()
    console.row("stock@depot").click()
    console.page.get_by_role("link", name="Why?").click()
    expect(console.page.locator(".way .bad").first).to_contain_text(re.compile("^hq.*2 messages wait"))
    expect(console.page.locator(".way")).to_contain_text("link down")
    console.open("queues?router=depot")
    expect(console.banners).to_contain_text("depot")
    depot.start()
    expect(console.row("stock").get_by_role("gridcell").nth(2)).to_have_text("2")
    expect(console.banners).to_be_empty()


def test_a_dead_letter_on_another_router_is_replayed(network, sites, visit):
    sites.shop.send("mail", ["first", "second"])
    receiver = network.proton(sites.shop).create_receiver("mail", credit=2)
    for _ in range(2):
        receiver.receive()
        receiver.reject()
    receiver.close()
    sites.shop.wait_for_depth("dlq", 2)

    console = visit(sites.hq.host, "dead-letters?router=shop")
    console.row("second").click()
    expect(console.panel).to_contain_text(re.compile("Reason.*reject.*Was for.*mail.*Originshop"))
    console.button("Replay…").click()
    expect(console.dialog).to_contain_text("Replay 1 message of dlq on shop?")
    console.confirm("Replay")
    expect(console.toast).to_contain_text("Replayed 1 message.")
    expect(console.rows).to_have_text([re.compile("first")])
    assert sites.shop.receive("mail", 1) == ["second"]


def test_the_keyboard_does_it_all_and_a_refresh_disturbs_nothing(sites, visit):
    hq = sites.hq
    hq.send("keys", ["one", "two", "three"])
    console = visit(hq.host, "network")
    # The plot is to begin with these three.
    console.page.reload()
    expect(console.tile("Routers up")).to_be_visible()
    console.press("g", "q", "/", "k", "e")
    expect(console.rows).to_have_count(2)
    console.press("ArrowDown", "j", "j", "Enter")
    expect(console.rows).to_have_count(3)
    console.press("j", " ", "j", "j", " ", "Enter")
    console.page.locator(".panel pre").select_text()

    hq.send("keys", ["four"])
    console.press(".")
    expect(console.tile("Depth")).to_have_text("4")
    expect(console.rows).to_have_count(4)
    expect(console.page.get_by_role("img", name="from 3 to 4")).to_be_visible()
    expect(console.page.get_by_role("grid")).to_be_focused()
    expect(console.cursor).to_contain_text("three")
    assert console.page.evaluate("String(getSelection())").strip() == "three"

    console.press("Escape", "Shift+Tab", "Enter")
    expect(console.dialog).to_contain_text("Purge 2 messages of keys on hq?")
    console.press("Enter")
    expect(console.button("Purge 2 marked…")).to_be_focused()
    assert hq.queue("keys")["messages"] == 4, "Enter alone must cancel"
    console.press("Enter", "Tab", "Enter")
    expect(console.rows).to_have_text([re.compile("two"), re.compile("four")])
    console.page.go_back()
    expect(console.page.get_by_label("Filter")).to_have_value("ke")


def test_a_queue_is_paged_through_paused_and_moved_by_selector(network, sites, visit):
    hq = sites.hq
    hq.send("paged", [f"m{number}" for number in range(101)])
    network.proton(hq).create_sender("paged").send(Message(body="large", properties={"amount": 500}, durable=True))
    console = visit(hq.host, "queue?queue=paged")
    console.button("Next").click()
    expect(console.rows).to_have_text([re.compile("m100"), re.compile("large")])
    console.button("Pause…").click()
    console.confirm("Pause")
    expect(console.button("Resume")).to_be_visible()
    assert hq.queue("paged")["paused"]

    console.page.get_by_label("Selector").fill("amount >")
    console.press("Enter")
    expect(console.banners).to_contain_text("selector")
    console.page.get_by_label("Selector").fill("amount > 100")
    console.press("Enter")
    console.button("Move all matching…").click()
    console.dialog.get_by_label("To").fill("queue:nowhere")
    console.confirm("Move")
    expect(console.dialog.get_by_role("alert")).to_contain_text("nowhere")
    console.dialog.get_by_label("To").fill("spare")
    console.confirm("Move")
    expect(console.tile("Depth")).to_have_text("101")
    assert hq.receive("spare", 1) == ["large"]


def test_names_and_messages_stay_text(network, sites, visit):
    properties = {HOSTILE: HOSTILE, "messages": "many", "__proto__": "plain"}
    network.proton(sites.hq).create_sender(HOSTILE_NAME).send(Message(id=HOSTILE, body=HOSTILE, properties=properties))
    console = visit(sites.hq.host, "queues")
    console.row(HOSTILE_NAME).click()
    console.row("script").click()
    expect(console.page).to_have_url(re.compile("row="))
    console.page.reload()
    expect(console.page.locator("h1 .step")).to_have_text(HOSTILE_NAME)
    expect(console.panel.locator("pre")).to_have_text(HOSTILE)
    expect(console.panel).to_contain_text(f"{HOSTILE}{HOSTILE}__proto__plainmessagesmany")
    expect(console.page.locator("main img, main script")).to_have_count(0)
    console.open(f"why?address={quote(HOSTILE)}")
    expect(console.page.locator(".way")).to_contain_text("<img")
    expect(console.page.locator(".page img, .page script")).to_have_count(0)


ATTEMPTS = """async (origin) => {
    const [url, body] = [origin + "/api/PurgeMessages", '{"selection": {"queue": "kept"}}'];
    const json = { "content-type": "application/json" };
    for (const options of [{ mode: "no-cors" }, { mode: "no-cors", headers: json }, { headers: json }]) {
        await fetch(url, { method: "POST", body, credentials: "include", ...options }).catch(() => {});
    }
    document.body.innerHTML = `<iframe name=console src="${origin}/"></iframe><iframe name=answer></iframe>
        <form method=post enctype=text/plain target=answer action="${url}">
        <input name='{"selection": {"queue": "kept", "selector": "1' value='1"}}'></form>`;
    const loads = [...document.querySelectorAll("iframe")].map((frame) => new Promise((done) => (frame.onload = done)));
    document.forms[0].submit();
    await Promise.all(loads);
}"""


@pytest.mark.parametrize("name", [None, "console.test"], ids=["by-address", "by-name"])
def test_another_sites_page_can_neither_purge_nor_frame(network, sites, visit, name):
    hq = sites.hq
    hq.send("kept", ["safe"])
    console = visit(name or hq.host, "queue?queue=kept")
    page, answers = network.enter_context(console.page.context.new_page()), []
    page.on("response", lambda answer: answer.request.method == "POST" and answers.append(answer.status))
    page.goto(f"http://{name or hq.host}:{network.enter_context(other_site(hq.host))}/")
    page.evaluate(ATTEMPTS, console.origin)

    assert set(answers) == {403}
    assert [frame.url for frame in page.frames if frame.url == f"{console.origin}/"] == []
    assert hq.queue("kept")["messages"] == 1
    console.button("Purge all…").click()
    console.confirm("Purge")
    expect(console.toast).to_contain_text("Purged 1 message.")


def test_a_name_that_another_site_points_at_the_router_gets_nothing(sites, visit):
    console = visit("rebound.test", "")
    expect(console.page.locator("body")).to_contain_text("management.hosts")
    assert post(sites.hq, "/api/ListQueues", host="rebound.test", authorization=basic("anybody"))[0] == 403
    hosts = ["LOCALHOST:1", "[::1]:8161", "Console.test", "localhost.rebound.test", "127.0.0.1.rebound.test", ""]
    assert [post(sites.hq, "/api/ListQueues", host=host)[0] for host in hosts] == [200, 200, 200, 403, 403, 403]


@pytest.mark.parametrize(
    ("status", "words", "path", "options"),
    [
        (405, "use POST", "/api/ListQueues", {"method": "GET"}),
        (415, "application/json", "/api/ListQueues", {"content_type": "text/plain"}),
        (403, "another site", "/api/ListQueues", {"origin": "null"}),
        (413, "65536 bytes", "/api/ListQueues", {"body": b" " * 65537}),
        (400, "colour", "/api/ListQueues", {"body": b'{"colour": 1}'}),
        (400, "only parameter", "/api/ListQueues?ruoter=shop", {}),
        (404, "nobody", "/api/ListQueues?router=nobody", {}),
    ],
)
def test_a_wrong_call_is_refused_with_the_reason(sites, status, words, path, options):
    found, answer, _ = post(sites.hq, path, **options)
    assert (found, words in answer["message"]) == (status, True), answer


def test_logins_and_grants_hold_and_the_page_says_what_is_missing(network, visit):
    users = {name: {"password": PASSWORD, "groups": [name]} for name in ("clerk", "admin")}
    groups = {"clerk": {"monitor": ["queue:orders"], "browse": ["queue:orders"]}, "admin": {"administer": [">"]}}
    hq = network.router("hq", queues={"orders": {}}, auth={"users": users, "groups": groups})
    groups["admin"]["send"] = [">"]
    output(open_management(hq).start(), "send", "orders", "tea", user="admin")
    logins = [{}, {"authorization": basic("admin", "guess")}, {"authorization": basic("admin"), "host": "any.test"}]
    assert [post(hq, "/api/GetStatus", **login)[0] for login in logins] == [401, 401, 200]
    assert [fetch(hq, path)[0] for path in ("/", "/session", "/login")] == [401, 401, 401]

    console = visit(hq.host, "network", http_credentials={"username": "clerk", "password": PASSWORD})
    expect(console.banners).to_contain_text('Not permitted: user "clerk" has no monitor grant')
    console.press("g", "q")
    expect(console.rows).to_have_text([re.compile("^orders")])
    expect(console.banners).to_be_empty()
    console.row("orders").click()
    console.button("Purge all…").click()
    console.confirm("Purge")
    expect(console.dialog).to_contain_text("has no administer grant")
    console.press("Escape")

    hq.kill()
    expect(console.banners).to_contain_text("hq does not answer. What you see is from")
    expect(console.row("tea")).to_have_count(1)
    hq.start()
    expect(console.banners).to_be_empty()


def test_a_hidden_tab_asks_nothing(network, browser, sites):
    console = Console(network.enter_context(browser.new_context()))
    console.page.clock.install()
    console.visit(sites.hq.host, "queues")
    expect(console.row("orders")).to_have_count(1)
    # A headless browser hides no tab by itself.
    hide = """(value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    console.page.evaluate(hide, True)
    console.page.evaluate("() => { const real = fetch; calls = 0; fetch = (...all) => (calls++, real(...all)); }")
    console.page.clock.run_for(60_000)
    assert console.page.evaluate("calls") == 0
    console.page.evaluate(hide, False)
    wait_until(lambda: console.page.evaluate("calls"), "it asks again")


def test_ten_thousand_queues_take_a_few_rows(network, visit):
    hq = open_management(network.router("hq", queues={f"work{number}": {} for number in range(10_000)})).start()
    hq.send("work7777", ["a"])
    console = visit(hq.host, "queues")
    expect(console.page.locator("h1")).to_contain_text("Queues10,00")
    console.press("End")
    expect(console.cursor).to_contain_text("work9999")
    expect(console.cursor).to_be_in_viewport()
    assert console.rows.count() < 50
    console.press("/", *"k777")
    expect(console.page.locator("h1")).to_contain_text("Queues11 of 10,00")
    console.button("Depth").click()
    expect(console.rows.first).to_contain_text("work7777")


def test_no_two_routers_overlap_on_the_map_of_fifty(sites, visit):
    overlaps = """async () => {
        const { shapeOf } = await import("./console/map/shape.js");
        const { apart, layOut } = await import("./console/map/layout.js");
        const [room, box, chip] = [[780, 560], [104, 40], [96, 24]].map(([width, height]) => ({ width, height }));
        const parents = { star: () => 0, chain: (n) => n - 1, tree: (n) => (n - 1) / 7 | 0 };
        return Object.entries(parents).flatMap(([name, parent]) => [2, 3, 15, 50].flatMap((count) => {
            const links = Array.from({ length: count - 1 }, (_, n) => [n + 1, parent(n + 1)]);
            const points = layOut(shapeOf(count, links), links, room, box);
            const isClear = (one, n) => points.slice(n + 1).every((other) => apart(one, other, chip) >= 1);
            return points.every(isClear) ? [] : [`${name} of ${count}`];
        }));
    }"""
    assert visit(sites.hq.host, "drops").page.evaluate(overlaps) == []
