"""The counters and the HTTP server, as promtool, dpdk-telemetry.py and HTTP clients see them."""

import http.client
import json
import os
import re
import socket
import sys
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

import libtrib
import pytest
from test_tribd import UDP, next_line

from harness import ROOT, background, in_lab, run, tribctl, wait_for

PROMTOOL = {"PATH": f"{os.environ['PATH']}:{ROOT}/build-peers/monitoring/usr/bin"}
HOSTILE = ['a"} 1\nevil{x="', "\\x1b[2J", "\x1b[2J", "<b>交换机\\"]
SHOWN = ['a"} 1\\x0aevil{x="', "\\x5cx1b[2J", "\\x1b[2J", "<b>交换机\\"]


def with_local_switch(test):
    """Runs the test as the command of `tribd --local --http 0`."""

    def outside(tmp_path):
        script = f"import {__name__} as module; module.{test.__name__}.inside()"
        path = os.pathsep.join([str(Path(__file__).parent), str(ROOT / "test")])
        command = ["tribd", "--local", "--http", 0, "--", "env", "-C", tmp_path, sys.executable, "-c", script]
        run(command, env={"PYTHONPATH": path})

    outside.inside = test
    return outside


def port():
    return urlsplit(tribctl("switch")[0]["http_url"]).port


def fetch(path, method="GET", headers=None, at=None):
    connection = http.client.HTTPConnection("127.0.0.1", at or port(), timeout=60)
    connection.request(method, path, headers=headers or {})
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def series_of(text):
    """{metric: [(labels, value)]}, once promtool has passed the text."""
    run(["promtool", "check", "metrics"], stdin=text, env=PROMTOOL)
    found, lines = defaultdict(list), [line for line in text.split("\n") if line and line[0] != "#"]
    assert len({line.rsplit(" ", 1)[0] for line in lines}) == len(lines), "a series is repeated"
    for line in lines:
        name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups("")
        pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)
        found[name].append(({key: re.sub(r"\\(.)", r"\1", text) for key, text in pairs}, float(value)))
    return found


def allreduce(name, numbers=1):
    rank = 'seq $2 | trib allreduce --type i32 --size 2 --group "$1" --rank'
    ranks = f"{rank} 0 & {rank} 1 && wait $!"
    run(["bash", "-c", ranks, "-", name, numbers])


@pytest.mark.sanitize
@with_local_switch
def test_metrics_count_what_happened_and_keep_names_as_text():
    for name in [*HOSTILE, "twice", "twice"]:
        allreduce(name, 1000)
    for _ in range(2):
        assert run(
            "trib barrier --group unformed --rank 0 --size 2 --join-timeout 0.5", status=None
        ).returncode
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(3):
            sender.sendto(b"x", ("127.0.0.1", tribctl("switch")[0]["udp_port"]))
    wait_for(lambda: sum(row["count"] for row in tribctl("drop") if row["reason"] == "short-datagram") == 3)
    wait_for(lambda: json.loads(fetch("/api/counter?subject=switch")[2])[0]["groups"] == 0)

    wait_for(lambda: [row["state"] for row in tribctl("group")].count("failed") == 2, "both to be given up")
    wait_for(lambda: tribctl("peer"), "the link to be measured")

    status, headers, text = fetch("/metrics")
    assert (status, headers["Content-Type"]) == (200, "text/plain; version=0.0.4; charset=utf-8")
    series = series_of(text)
    assert "\x1b" not in text
    assert "evil" not in series
    saved = series["tributary_group_saved_bytes_total"]
    assert [labels["group"] for labels, _ in saved] == [*SHOWN, "twice", "twice"]
    assert all(value >= 4000 for _, value in saved)
    assert [value for _, value in series["tributary_group_latency_seconds_count"]] == [
        value for _, value in series["tributary_group_operations_total"]
    ]
    assert all(value > 0 for _, value in series["tributary_group_latency_seconds_sum"])
    assert ({"reason": "short-datagram", "port": "local"}, 3) in series["tributary_drop_packets_total"]
    assert [labels["port"] for labels, _ in series["tributary_peer_rx_loss_ratio"]] == ["local"]
    assert series["tributary_pool_limit_bytes"] == [({}, 256 << 20)]
    assert series["tributary_port_rx_bytes_total"][0][1] > 6 * 2 * 4000
    assert (
        0
        < series["tributary_lcore_busy_seconds_total"][0][1]
        < series["tributary_switch_uptime_seconds"][0][1]
    )

    assert [row["group"] for row in json.loads(fetch("/api/counter?subject=group")[2])][:4] == HOSTILE
    terminal = run("tribctl counter show group").stdout
    assert "\x1b" not in terminal
    assert len(terminal.splitlines()) == 1 + 6


@pytest.mark.sanitize
@with_local_switch
def test_the_server_is_read_only_and_keeps_private_things():
    run("trib atomic write secret-key secret-value; trib seq next secret-sequence")
    assert "secret-key" in run("tribctl key show").stdout
    routes = [row["path"] for row in json.loads(fetch("/api/")[2])]
    for path in [*routes, "/metrics"]:
        status, headers, body = fetch(path)
        assert (status, headers["X-Content-Type-Options"]) == (200, "nosniff"), path
        assert "default-src 'self'" in headers["Content-Security-Policy"]
        assert "secret" not in body
    nouns = re.findall(r"^  (\w+) show ", run("tribctl --help").stdout, re.MULTILINE)
    private = [noun for noun in nouns if f"/api/{noun}" not in routes]
    assert private == ["config", "sequence", "topic", "lock", "key"]
    assert {fetch(f"/api/{noun}")[0] for noun in private} == {403}
    assert json.loads(fetch("/api/vlan")[2]) == tribctl("vlan")

    refusals = [
        ("/api/matrix", "POST", {}, 405, "read-only"),
        ("/api/prot", "GET", {}, 404, "no such noun"),
        ("/nothing", "GET", {}, 404, "no such page"),
        ("/api/matrix?top=0", "GET", {}, 400, "from 1 to"),
        ("/api/matrix?%ff=1", "GET", {}, 400, "no parameter"),
        ("/api/counter?subject=prot", "GET", {}, 400, 'did you mean "port"'),
        ("/api/matrix?top", "GET", {}, 400, "NAME=VALUE"),
        ("/metrics", "GET", {"Host": "rebound.example:80"}, 403, "set http_host"),
    ]
    for path, method, headers, expected, words in refusals:
        status, _, body = fetch(path, method, headers)
        assert status == expected, path
        assert words in json.loads(body)["error"]
    assert fetch("/metrics", headers={"Host": "LocalHost:1"})[0] == 200
    assert fetch("/metrics", headers={"Padding": "x" * 9000})[0] in (400, 413)
    with socket.socket() as elsewhere:
        assert elsewhere.connect_ex(("127.0.0.2", port())) != 0


MANY_GROUPS = """
import ctypes, sys, libtrib
client = libtrib.connect()
for number in range(int(sys.argv[1])):
    options = libtrib.group_options(f"{number:0120}", 0, 1)
    libtrib.make("group_join", client, ctypes.byref(options))
print("joined", flush=True)
sys.stdin.read()
"""


def read_to_the_end(reader):
    data = b""
    try:
        while more := reader.recv(1 << 20):
            data += more
    except ConnectionResetError:
        pass
    return data


@pytest.mark.sanitize
@with_local_switch
def test_stalled_readers_hold_up_nobody():
    at, count = port(), 250  # their metrics are more than a socket's buffers hold

    def stalled(request):
        reader = stack.enter_context(socket.socket())
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        reader.settimeout(60)
        reader.connect(("127.0.0.1", at))
        reader.sendall(request)
        return reader

    with ExitStack() as stack:
        job = stack.enter_context(
            background([*libtrib.interpreter_prefix(), sys.executable, "-c", MANY_GROUPS, count])
        )
        assert job.stdout.readline() == "joined\n", job.stderr.read()
        idle = [stalled(b"GET /met") for _ in range(40)]
        scrapes = []
        for _ in range(6):
            scrapes.append(stalled(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"))
            assert scrapes[-1].recv(12) == b"HTTP/1.1 200"
        scrapes.pop().close()

        allreduce("meanwhile")
        assert fetch("/metrics", at=at)[2].count("\ntributary_group_ranks{") == count + 1
        assert read_to_the_end(idle[0]) == b""
        assert not read_to_the_end(scrapes[0]).endswith(b"\r\n0\r\n\r\n")
        assert read_to_the_end(scrapes[-1]).endswith(b"\r\n0\r\n\r\n")


@in_lab("--hosts 2 --setting dpdk_telemetry=true")
def test_dpdk_telemetry_has_the_same_counters():
    def ask(*commands):
        folder = Path(tribctl("switch")[0]["dpdk_telemetry"]).parent.parent
        lines = "".join(f"{command}\n" for command in commands)
        result = run(["dpdk-telemetry.py"], stdin=lines, env={"RUNTIME_DIRECTORY": str(folder)})
        return [next(iter(json.loads(line).values())) for line in result.stdout.splitlines()]

    names = [*HOSTILE, *(f"{number:0120}" for number in range(10))]
    for name in names:
        allreduce(name, 1000)
    wait_for(lambda: json.loads(run("tribctl --json counter show switch").stdout)[0]["groups"] == 0)
    table = tribctl("counter")
    listed, ports, wrong = ask("/", "/tributary/port", "/tributary/port,x")
    assert {f"/tributary/{row['subject']}" for row in table} <= set(listed)
    assert [row["port"] for row in ports.values()] == ["h0", "h1"]
    assert list(ports["0"])[1:] == [row["key"] for row in table if row["subject"] == "port"]
    assert wrong is None

    pages = []
    while page := ask(f"/tributary/group,{sum(map(len, pages))}")[0]:
        pages.append(page)
    rows = [row for page in pages for row in page.values()]
    assert len(pages) > 1
    assert [unquote(row["group"]) for row in rows] == names
    shown = json.loads(run("tribctl --json counter show group").stdout)
    assert [row["saved_bytes"] for row in rows] == [row["saved_bytes"] for row in shown]
    assert [rows[0][f"latency_buckets_{i}"] for i in range(24)] == shown[0]["latency_buckets"]


@in_lab("--hosts 3")
def test_drops_lcores_and_the_matrix_in_the_terminal():
    switch = tribctl("switch")[0]["address"]
    before = datetime.now(UTC).replace(microsecond=0)
    run(f"trib-lab on 1 -- bash -c 'for i in 1 2; do echo x >/dev/udp/{switch}/9; done'")
    [row] = wait_for(
        lambda: [r for r in tribctl("drop") if (r["reason"], r["count"]) == ("closed-udp-port", 2)]
    )
    assert row["port"] == "h1"
    assert before.timestamp() - 1 <= datetime.fromisoformat(row["first"]).timestamp()
    assert row["first"] <= row["last"]
    assert switch in row["sample"]
    assert socket.inet_aton(switch) in bytes.fromhex(row["header"])
    text = run("tribctl drop show").stdout
    assert re.search(r"^reason +closed-udp-port\nport +h1\ncount +2\n", text, re.MULTILINE)
    assert row["advice"] in text
    assert "runt" not in text
    assert "runt" in run("tribctl drop show --all").stdout
    assert [(row["lcore"], row["busy_ms"] <= row["total_ms"]) for row in tribctl("lcore")] == [(1, True)]

    run("ping -c 1 h1; tribctl matrix clear; ping -c 3 -i 0.01 -s 958 h2")
    own, other = socket.gethostbyname("h0"), socket.gethostbyname("h2")
    assert run("tribctl matrix show --csv").stdout.splitlines() == [
        "source,destination,bytes,packets",
        f"{own},{other},3000,3",
        f"{other},{own},3000,3",
    ]
    assert len(json.loads(run("tribctl --json matrix show --top 1").stdout)) == 1


@pytest.mark.sanitize
@in_lab("--bridge --hosts 1")
def test_a_reload_moves_the_server_or_leaves_it(tmp_path):
    def reload(settings, status=0):
        Path("t.conf").write_text(UDP + settings)
        return run("tribctl config reload", status=status).stderr

    os.chdir(tmp_path)
    os.environ["TRIB_CONTROL"] = "s.sock"
    Path("t.conf").write_text(UDP)
    with background(["tribd", "-c", "t.conf"]) as process, socket.create_server(("127.0.0.1", 9641)):
        assert next_line(process.stderr).startswith("tribd: ready")
        assert tribctl("switch")[0]["http_url"] is None
        reload("http_port = 9640;")
        assert fetch("/metrics", headers={"Host": "tor.example"})[0] == 403
        assert "t.conf:3: cannot listen for HTTP on 127.0.0.1:9641" in reload("http_port = 9641;", 1)
        assert json.loads(fetch("/api/switch", at=9640)[2])[0]["reload_error"] is None
        reload('http_port = 9640; http_address = "0.0.0.0"; http_host = "tor.example";')
        assert fetch("/metrics", headers={"Host": "tor.example"})[0] == 200
        socket.create_connection(("127.0.0.2", 9640)).close()
        reload("")
        with pytest.raises(ConnectionRefusedError):
            fetch("/metrics", at=9640)
        process.terminate()
        assert process.wait(60) == 0


def test_the_page_lists_exactly_the_counters():
    page = (ROOT / "docs/monitoring.md").read_text()
    rows = json.loads(run("tribd --local -- tribctl --json counter show").stdout)
    lines = [
        f"| `{row['metric']}` | {row['kind']} | {', '.join(row['labels'])} | {row['description']} |"
        for row in rows
    ]
    assert re.findall(r"^\| `tributary_.*", page, re.MULTILINE) == lines, "\n".join(["paste:", *lines])


@with_local_switch
def test_a_programs_counters_come_and_go_with_it():
    run("tribctl program load ratelimit rate=2 period=3600 --name limiter")
    run("for i in 1 2 3; do trib call limiter alice || true; done")
    series = series_of(fetch("/metrics")[2])
    events = {labels["name"]: value for labels, value in series["tributary_program_events_total"]}
    shown = json.loads(run("tribctl --json program counters").stdout)
    assert events["calls"] == 3
    assert events == {row["counter"]: row["value"] for row in shown if row["kind"] == "counter"}
    assert series["tributary_program_held_bytes"] == [
        ({"program": "limiter"}, tribctl("program")[0]["held_bytes"])
    ]
    [public] = json.loads(fetch("/api/program")[2])
    assert (public["file"], public["settings"]) == (None, None)
    run("tribctl program unload limiter")
    assert "limiter" not in fetch("/metrics")[2]
