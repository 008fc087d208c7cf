"""Kills routers and breaks links, one fault after the other."""

import itertools
import threading
import time
from collections import Counter


class Faults:
    def __init__(self, victims, links, chance):
        """`links` has a proxy for each pair of routers."""
        self.killed = set()
        self.counts = Counter()
        self.called_off = threading.Event()
        # Cleared while the router is down.
        self.up = {router: threading.Event() for pair in links for router in pair}
        for up in self.up.values():
            up.set()
        self._links = links
        self._chance = chance
        self._round = [(self._kill, [victim]) for victim in victims] + [(self._kill, victims)]
        self._round += [(self._sever, pair) for pair in links]
        self._round += [(self._freeze, routers) for routers in [*links, *([router] for router in self.up)]]

    def inflict(self, seconds):
        """Each kind comes at least once. In a short run, outages and pauses shrink."""
        deadline, scale = time.monotonic() + seconds, min(1, seconds / 150)
        for round_number in itertools.count():
            for fault, routers in self._chance.sample(self._round, len(self._round)):
                if self.called_off.wait(self._chance.uniform(0, 8) * scale):
                    return
                if round_number > 0 and time.monotonic() > deadline:
                    return
                fault(routers, self._chance.uniform(0, 8) * scale)

    def summary(self):
        return ", ".join(f"{count} {kind}" for kind, count in sorted(self.counts.items()))

    def _kill(self, routers, outage):
        for router in routers:
            self.up[router].clear()
            self.killed.add(router.process)
            router.kill()
            self.counts["kills"] += 1
        time.sleep(outage)
        for router in routers:
            router.start()
            self.up[router].set()

    def _sever(self, pair, _):
        self._links[pair].sever()
        self.counts["links reset"] += 1

    def _freeze(self, routers, outage):
        """The link of a pair, or both links of one router."""
        proxies = [proxy for pair, proxy in self._links.items() if set(routers) <= set(pair)]
        for proxy in proxies:
            proxy.freeze()
            self.counts["links frozen"] += 1
        time.sleep(outage)
        for proxy in proxies:
            proxy.thaw()
