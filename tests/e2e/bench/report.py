"""The results as Markdown tables, held against the targets, and as a plot."""

from matplotlib.figure import Figure

from .contenders import PEERS
from .measuring import MIB
from .races import LINK_BYTES_PER_SECOND
from .relay import Relay

BROKERS = {"Apus": "#0b6bcb"} | {peer.name: "#9aa4b1" for peer in PEERS}
# With the least ratio to the best peer's rate.
RACES = {
    "queue": ("Persistent queue", 5),
    "link": ("Across one link", 8),
    "one synchronous": ("1 synchronous producer", 1.5),
    "fifty synchronous": ("50 synchronous producers", 3),
    "topic": ("100 durable subscribers", 5),
    "large": ("64 KiB messages", None),
    "jms": ("Persistent queue, by Qpid JMS", None),
    "slow syncs": ("Persistent queue, syncs of 2 ms", None),
}


def _table(*rows):
    lines = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *rows[1:]]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) if rows[1:] else ""


def _rates(results):
    def cell(figures):
        return f"{figures['per_second']:,.0f} ({figures['cpu_us']:.3g})" if figures else ""

    columns = [*BROKERS, "Apus gRPC", Relay.name]
    rows = [
        [title, *(cell(results[key].get(it)) for it in columns)] for key, (title, _) in RACES.items() if key in results
    ]
    if latency := results.get("latency"):
        rows += [
            [f"{p} at 10,000 a second", *(f"{latency[it][f'{p}_us']:,.0f} µs" for it in columns)]
            for p in ("p50", "p99")
        ]
    return _table(["Messages a second (broker CPU µs a message)", *columns], *rows)


def _ratios(results):
    """Each is a title, the ratios of Apus and of the relay if it has run, the target, and whether more is better."""

    def each(key, figure, base):
        return [results[key][name][figure] / base for name in ("Apus", Relay.name) if name in results[key]]

    def to_peers(key, figure, best):
        return each(key, figure, best(results[key][peer.name][figure] for peer in PEERS))

    def rate(key, name="Apus"):
        return results[key][name]["per_second"]

    for key, (title, target) in RACES.items():
        if key in results and target:
            yield f"{title}: rate, to the best peer's", to_peers(key, "per_second", max), target, True
    if "queue" in results:
        yield "Persistent queue: CPU, to the best peer's", to_peers("queue", "cpu_us", min), 0.1, False
        yield "p99 latency, to the best peer's", to_peers("latency", "p99_us", min), 0.5, False
        disk = results["large"]["disk"]["mib_per_second"] * MIB
        yield "64 KiB messages: payload, to the disk's rate", each("large", "per_second", disk / 65536), 0.6, True
    if "link" in results:
        yield "Three hops, to one link", [rate("link", "three hops") / rate("link")], 0.6, True
    if "slow syncs" in results:
        kept = [rate("slow syncs", name) / rate("slow syncs", f"plain {name}") for name in ("Apus", Relay.name)]
        yield "Syncs of 2 ms, to plain ones", kept, 0.5, True
    if "far link" in results:
        cap = LINK_BYTES_PER_SECOND / 1024
        yield "50 ms and 100 Mbit/s: payload, to the cap", each("far link", "per_second", cap), 0.85, True


def _targets(results):
    rows = []
    for title, (ratio, *bare), target, is_least in _ratios(results):
        is_met = ratio >= target if is_least else ratio <= target
        rows.append([title, f"{ratio:.2f}", target, "yes" if is_met else "**no**", f"{bare[0]:.2f}" if bare else ""])
    return _table(["Ratio", "Apus", "Target", "Met", Relay.name], *rows)


def _growth(results):
    def pair(title, small, large, describe):
        return [[title, describe(small), describe(large)]] if small and large else []

    def cost(it):
        return f"{it['cpu_us']:.3g} µs a message, {it['peak_mib']} MiB"

    backlogs = results.get("backlog 1000000"), results.get("backlog 10000000")
    rows = pair("Backlog of 1 and 10 million: peak memory", *backlogs, lambda it: f"{it['peak_mib']} MiB")
    rows += pair("Draining, to the live rate", *backlogs, lambda it: f"{it['drain'] / it['live']:.2f}")
    rows += pair("Ready after a kill", *backlogs, lambda it: f"{it['ready_ms']} ms")
    rows += pair("Disk, full and drained", *backlogs, lambda it: f"{it['full_mib']:,} and {it['drained_mib']} MiB")
    crowds = {
        "queues": "queues",
        "equalities": "subscriptions that select by `=`",
        "ranges": "subscriptions that select by `>`",
        "connections": "idle connections",
    }
    for key, title in crowds.items():
        rows += pair(f"1,000 and 10,000 {title}", *map(results.get(key, {}).get, ["1000", "10000"]), cost)
    hubs = results.get("hub 4"), results.get("hub 40")
    rows += pair("A hub with 4 and 40 spokes", *hubs, lambda it: f"{it['per_second']:,} a second, {it['peak_mib']} MiB")
    for key, when in ("shares", "in the first half"), ("later_shares", "in the second quarter"):
        rows += pair(f"Least and most of a fair share, {when}", *hubs, lambda it, key=key: "{} and {}".format(*it[key]))
    return _table(["Growth", "Small", "Tenfold"], *rows)


def tables(results):
    notes = "The disk wrote {mib_per_second} MiB a second, and a sync took {sync_us} µs.\n".format(**results["disk"])
    if "idle" in results:
        notes += (
            "An idle router peaked at {peak_mib} MiB and woke {wakes_per_second:g} times a second. It listened "
            "{first_start_ms} ms after its first start, and {start_ms} ms after the next.\n".format(**results["idle"])
        )
    return "\n".join(filter(None, [_rates(results), _targets(results), _growth(results), notes]))


def plot(results, path):
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    figure.suptitle("Messages a second, each synced to disk before it is confirmed")
    for axes, (key, (title, _)) in zip(figure.subplots(2, 3).flat, list(RACES.items())[:6], strict=True):
        rates = [results[key][name]["per_second"] if key in results else 0 for name in BROKERS]
        axes.bar_label(axes.barh(list(BROKERS), rates, color=BROKERS.values()), fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], frame_on=False, xmargin=0.3)
        axes.tick_params(left=False)
        axes.invert_yaxis()
    figure.savefig(path, dpi=110)
