"""The network and its load. `shop` reaches `depot` through `hq`, or by a dearer link of its own."""

import contextlib
import math
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.native import Native, api
from harness.router import binary
from harness.waiting import wait_until

from .books import Account, Books, Flow, always
from .clients import BROKEN, TICK, consume_amqp, consume_grpc, move, produce_amqp, produce_grpc
from .faults import Faults
from .levels import MIB, SEGMENT_MIB, Gauges

# Longer than the longest pause before a redelivery.
STANDSTILL_SECONDS = 90
NAMES = ["hq", "shop", "depot"]
# Kills count as failed deliveries, and must not make dead letters.
PATIENT = {"max-deliveries": 0}


class Shift(contextlib.ExitStack):
    """The life of one client's connection."""

    def __init__(self, soak, router, chance, over):
        super().__init__()
        self.router = router
        self.chance = chance
        self._soak = soak
        self._over = over
        self._end = time.monotonic() + chance.uniform(2, 30)

    def goes_on(self):
        return time.monotonic() < self._end and not self._over.is_set()

    def due(self, flow):
        return int((time.monotonic() - self._soak.started) * flow.per_second) + 1


class Soak:
    def __init__(self, network, seed):
        self._network = network
        self._chance = random.Random(seed)
        self.hq = self._router("hq", "done", "files", "flashes")
        self.shop = self._router("shop", "invoices", "copies")
        self.depot = self._router("depot", "orders", "work", "offers", "archive")
        self.depot.config["queues"]["offers"] = {**PATIENT, "dead-letter-expired": True}
        self.routers = [self.hq, self.shop, self.depot]
        costs = {(self.shop, self.hq): 1, (self.hq, self.depot): 1, (self.depot, self.shop): 5}
        links = {pair: network.proxy(pair[1]) for pair in costs}
        for pair, proxy in links.items():
            pair[0].config["routing"]["connectors"] = {"next": {"url": proxy.routing_url, "cost": costs[pair]}}
        self.faults = Faults([self.shop, self.depot], links, random.Random(seed))
        self.gauges = Gauges(self.routers, spared=self.hq)
        self.books = Books({}, [])
        self.started = None
        self._producers, self._consumers = [], []
        self._load_over, self._over = threading.Event(), threading.Event()
        self._plan()

    def _router(self, name, *queues):
        return self._network.router(
            name,
            queues=dict.fromkeys([*queues, "dlq"], PATIENT),
            topics={"news": PATIENT},
            store={"segment-size": f"{SEGMENT_MIB}MiB"},
            routing={"idle-timeout": "3s", "static-routes": {other: {} for other in NAMES if other != name}},
            # The default would still be filling when the run ends.
            duplicate_window=5000,
        )

    def _plan(self):
        hq, shop, depot = self.routers

        def flow(router, produce, *arguments, **options):
            flow = Flow(*arguments, **options)
            self.books.flows[flow.name] = flow
            self._producers.append((router, produce, flow))
            return flow

        def account(flow, router, consume, address, wants=always, selector=None, subscription=None):
            account = Account(f"{address}@{router.name} {selector or ''}".strip(), flow, wants)
            self.books.accounts.append(account)
            if consume:
                self._consumers.append((router, consume, self.books, account.arrivals, address, selector, subscription))
            return account

        orders = flow(shop, produce_amqp, "orders", "orders@depot", 20)
        account(orders, depot, consume_amqp, "orders", lambda n: n % 2 == 0, "n % 2 = 0")
        account(orders, depot, consume_grpc, "orders", lambda n: n % 2 == 1, "n % 2 = 1")
        invoices = flow(hq, produce_grpc, "invoices", "invoices@shop", 20, is_poison=lambda n: n % 10 == 0)
        account(invoices, shop, consume_grpc, "invoices")
        news = flow(depot, produce_grpc, "news", "topic:news", 20, size=2000)
        account(news, hq, consume_amqp, "news", subscription="all")
        account(news, shop, consume_grpc, "topic:news", lambda n: n % 3 == 0, "n % 3 = 0", "some")
        work = flow(hq, produce_amqp, "work", "work@depot", 10)
        self._consumers.append((depot, move, "work", ["done@hq", "copies@shop"]))
        account(work, hq, consume_grpc, "done")
        account(work, shop, consume_amqp, "copies")
        files = flow(depot, produce_amqp, "files", "files@hq", 0.1, size=3 * MIB // 2)
        account(files, hq, consume_grpc, "files")
        # Only `hq` counts expiries, since a kill would reset the count. On `depot` they are dead letters.
        offers = flow(hq, produce_grpc, "offers", "offers@depot", 10, is_mortal=lambda n: n % 2 == 0)
        account(offers, depot, consume_grpc, "offers")
        account(flow(hq, produce_amqp, "flashes", "flashes", 4, is_mortal=always), hq, None, "flashes")
        # It has no consumer, so it has messages in every segment, which only compaction can free.
        self._archive = account(flow(shop, produce_grpc, "archive", "archive@depot", 1), depot, None, "archive")
        self._consumers += [
            (router, consume_grpc, self.books, self.books.dead_letters, "dlq") for router in self.routers
        ]

    def run(self, seconds):
        for router in self.routers:
            router.start()
        with ThreadPoolExecutor(len(self._producers) + len(self._consumers) + 1) as pool:
            try:
                clients = [pool.submit(self._serve, self._over, *client) for client in self._consumers]
                # A subscription's guarantee begins when the publishing router knows of it.
                wait_until(lambda: self._subscribers() == {"hq", "shop"}, "depot knows the subscriptions")
                self.started = time.monotonic()
                producers = [pool.submit(self._serve, self._load_over, *client) for client in self._producers]
                self._watch(pool.submit(self.faults.inflict, seconds), clients + producers)
                self._load_over.set()
                for producer in producers:
                    producer.result()
                self._drain(clients)
            finally:
                for event in [self._load_over, self._over, self.faults.called_off, *self.faults.up.values()]:
                    event.set()
        _raise_failures(clients)
        self._take_stock()

    def _subscribers(self):
        return {entry["router"] for entry in self.depot.show("interest") if entry["topic"] == "news"}

    def _serve(self, over, router, client, *arguments):
        """Connects again and again. Only a kill of its router may break a client's connection."""
        chance, is_in_doubt = random.Random(self._chance.random()), False
        while self.faults.up[router].wait() and not self._over.is_set() and (is_in_doubt or not over.is_set()):
            process = router.process
            try:
                with Shift(self, router, chance, over) as shift:
                    client(shift, *arguments)
                is_in_doubt = False
                # Meanwhile a backlog builds up.
                self._load_over.wait(chance.uniform(0, 3))
            except BROKEN:
                if process not in self.faults.killed:
                    raise
                is_in_doubt = True

    def _watch(self, faults, clients):
        while not faults.done():
            self.gauges.sample()
            _raise_failures(clients)
            time.sleep(1)
        faults.result()

    def _drain(self, clients):
        """On a busy machine the consumers may be far behind, so only a standstill is a failure."""

        def waiting():
            _raise_failures(clients)
            # Each router is asked twice, since a message may move on between two looks.
            return [
                {"router": router.name, **place}
                for router in self.routers * 2
                for subject in ["lanes", "subscriptions", "queues"]
                for place in router.show(subject)
                if place["messages"] and place.get("name") != "archive"
            ]

        fewest, since = math.inf, time.monotonic()
        while places := waiting():
            if (messages := sum(place["messages"] for place in places)) < fewest:
                fewest, since = messages, time.monotonic()
            assert time.monotonic() - since < STANDSTILL_SECONDS, f"these do not drain: {places}"
            time.sleep(TICK)

    def _take_stock(self):
        held = Native(self._network, self.depot).stub.Browse(api.BrowseRequest(address="archive"))
        self._archive.held = [self.books.identify(copy.message.bytes)[1] for copy in held]
        self.books.expired = self.hq.drops().get("expired", 0)
        for router in self.routers:
            excused = {"duplicate", "expired"} if router is self.hq else {"duplicate"}
            assert router.drops().keys() <= excused, f"{router.name} has dropped {router.drops()}"
        for router in self.routers:
            router.stop()
            subprocess.run([binary(), "store", "verify", router.data_dir], check=True)


def _raise_failures(futures):
    for future in futures:
        if future.done():
            future.result()
