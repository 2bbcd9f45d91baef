"""Every load target in one sitting, beside Label Studio if its script is given. Prints a table, then JSON.

Run from the repository's root, with nothing else running:

    python -m tests.benchmarks.targets [ROW...] [--postgres URL] [--peer SCRIPT --peer-venv VENV]

`load.py` gives the method of our side. The peer's script is run as `SCRIPT --venv VENV PHASE...`.
Its development server delays every answer, so its latencies are net of an empty request; ours are whole.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from operator import ge, le
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support.servers.installation import Installation

ROWS = ("sqlite", "postgresql", "scale", "start", "retrain")
STEPS = {"next_case": "next_task", "submit": "submit", "list_page": "list_page"}
"""Our name for each step, and the peer's."""


def run_json_command(*command, **env):
    print(time.strftime("%X"), *command, file=sys.stderr)
    tipline_results = {
        name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")
    }
    return json.loads(
        subprocess.check_output([sys.executable, *map(str, command)], env=tipline_results | env)
    )


def run_peer_on_postgresql(peer, url):
    with (
        tempfile.TemporaryDirectory() as directory,
        Installation(Path(directory, "peer"), env={}, postgres=url) as installation,
    ):
        server = urlsplit(url)
        login = {
            "USER": server.username,
            "PASSWORD": unquote(server.password or ""),
            "NAME": installation.database,
        }
        options = login | {"HOST": server.hostname, "PORT": server.port or 5432}
        env = [f"--env=POSTGRE_{name}={value}" for name, value in options.items()]
        return run_json_command(*peer, "crowd", "--env=DJANGO_DB=postgresql", *env)


def collect_measurements(rows, options):
    load = ["-m", "tests.benchmarks.load", *["--quick"] * options.quick]
    peer = options.peer and [options.peer, "--venv", options.peer_venv]
    phases = ["crowd" if row == "sqlite" else row for row in rows if row != "postgresql"]
    results = {"sqlite": {}, "postgresql": {}}
    if phases:
        results["sqlite"]["tipline"] = run_json_command(*load, *phases)
    if "postgresql" in rows:
        results["postgresql"]["tipline"] = run_json_command(*load, "crowd", DATABASE_URL=options.postgres)
    if peer and {"crowd", "scale", "start"} & set(phases):
        # It times its first start whatever it is asked for, and must be asked for something.
        results["sqlite"]["peer"] = run_json_command(
            *peer, *([p for p in ("scale", "crowd") if p in phases] or ["crowd"])
        )
    if peer and "postgresql" in rows:
        results["postgresql"]["peer"] = run_peer_on_postgresql(peer, options.postgres)
    return results


def format_target(ratio, comparator, goal):
    """Format a ratio with its target and whether it is met."""
    target = f"{'at least' if comparator is ge else 'at most'} {goal}x"
    if ratio is None:
        return "", target, "no peer"
    return f"{ratio:.2f}x", target, "met" if comparator(ratio, goal) else "MISSED"


def format_concurrency_rows(database, tipline, peer=None):
    tipline_results, peer_results = tipline["crowd"], peer and peer["crowd"]
    rate, peers_rate = tipline_results["submits_per_s"], peer_results and peer_results["submits_per_s"]
    yield (
        f"16 readers, {database}, submits/s",
        rate,
        peers_rate,
        *format_target(peer_results and rate / peers_rate, ge, 8),
    )
    for title, count in (
        ("cases given twice", lambda crowd: crowd["given_to_several"]),
        ("failed requests", lambda crowd: sum(crowd["errors"].values())),
    ):
        yield (
            f"  {title}",
            count(tipline_results),
            peer_results and count(peer_results),
            "",
            "none",
            "MISSED" if count(tipline_results) else "met",
        )


def format_scaling_rows(tipline, peer=None):
    small, large = (tipline["scale"][str(size)] for size in tipline["scale"]["sizes"])
    small_project, large_project = tipline["scale"]["sizes"]
    for step, peers_step in STEPS.items():
        ms, before = large[step]["p50_ms"], small[step]["p50_ms"]
        peer_results = peer and peer["scale"]
        net = peer and round(
            peer_results["50000"][peers_step]["p50_ms"] - peer_results["empty_request"]["p50_ms"], 1
        )
        yield (
            f"{step.replace('_', ' ')} at {large_project:,} cases, ms",
            ms,
            net,
            *format_target(net and net / ms, ge, 2),
        )
        yield f"  at {small_project:,} cases", before, None, *format_target(ms / before, le, 1.5)


def format_rows(results):
    for database, sides in results.items():
        if "crowd" in sides.get("tipline", {}):
            yield from format_concurrency_rows(database, **sides)
    tipline_results, peer = results["sqlite"].get("tipline", {}), results["sqlite"].get("peer")
    if "scale" in tipline_results:
        yield from format_scaling_rows(tipline_results, peer)
    if start := tipline_results.get("start"):
        peer_results = peer and peer["first_start"]["first_page_s"]
        yield (
            "first start, s",
            start["first_s"],
            peer_results,
            *format_target(peer_results and peer_results / start["first_s"], ge, 2),
        )
        yield "  with --demo", start["demo_s"], None, "", "", ""
    if retrain := tipline_results.get("retrain"):
        yield (
            "reading in a retrain, p95 ms",
            retrain["training"]["p95_ms"],
            None,
            *format_target(retrain["p95_ratio"], le, 2),
        )
        yield "  idle", retrain["idle"]["p95_ms"], None, "", "", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--postgres", metavar="URL", help="a server on which new databases may be made")
    parser.add_argument("--peer", type=Path, metavar="SCRIPT", help="the script that times Label Studio")
    parser.add_argument("--peer-venv", type=Path, metavar="VENV", help="where Label Studio is installed")
    parser.add_argument("--quick", action="store_true", help="our side at a tenth of the size, as a trial")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    if bool(options.peer) != bool(options.peer_venv) or (
        "postgresql" in options.rows and not options.postgres
    ):
        parser.error("--peer goes with --peer-venv, and the postgresql row needs --postgres")
    results = collect_measurements(
        options.rows or [row for row in ROWS if options.postgres or row != "postgresql"], options
    )
    for line in [("", "Tipline", "Label Studio", "Ratio", "Target", ""), *format_rows(results)]:
        print("{:36} {:>8} {:>13} {:>8}  {:13} {}".format(*("" if cell is None else cell for cell in line)))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
