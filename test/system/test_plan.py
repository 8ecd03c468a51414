"""`tribctl plan` away from any switch: its answers against brute force, and the files that it reads."""

import itertools
import json
import os
import random
from collections import Counter

import numpy as np
import pytest

from harness import in_lab, run

HEADING = "source,destination,bytes,source_host,destination_host"


class Fabric:
    """Hosts n0, n1, ... in racks, which are given by pod: [[2, 3], [1]] is three racks in two pods."""

    def __init__(self, folder, pods):
        self.folder = folder
        self.places = [(p, r) for p, racks in enumerate(pods) for r, n in enumerate(racks) for _ in range(n)]
        hosts = [
            {"name": f"n{i}", "address": f"10.177.100.{100 + i}", "switch": f"leaf{p}.{r}", "port": f"p{i}"}
            for i, (p, r) in enumerate(self.places)
        ]
        wires = [(f"leaf{p}.{r}", f"spine{p}") for p, r in sorted(set(self.places))]
        wires += [(f"spine{p}", "top") for p in range(len(pods))]
        links = [{"switch": a, "peer": b, "peer_kind": "switch", "state": "forwarding"} for a, b in wires]
        self.topology = {"hosts": hosts, "links": links}
        self.distances = np.array(
            [[2 if a == b else 4 if a[0] == b[0] else 6 for a in self.places] for b in self.places]
        )
        np.fill_diagonal(self.distances, 0)

    def plan(self, matrix, options="", status=0):
        os.chdir(self.folder)
        (self.folder / "fabric.json").write_text(json.dumps(self.topology))
        (self.folder / "m.csv").write_bytes(matrix if isinstance(matrix, bytes) else matrix.encode())
        words = f"tribctl --json plan m.csv --topology fabric.json --hostlist out {options}".split()
        result = run(words, status=status)
        if status:
            return result.stderr
        (summary,) = json.loads(result.stdout)
        placement = [int(name[1:]) for name in (self.folder / "out").read_text().split()]
        return summary | {"placement": placement, "notes": result.stderr}

    def cost(self, traffic, placement):
        return sum(
            count * int(self.distances[placement[a], placement[b]]) for (a, b), count in traffic.items()
        )


@pytest.fixture
def racks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Fabric(tmp_path, [[2, 2], [1]])


def csv_of(traffic, present):
    cells = {(rank, rank): 0 for rank in range(len(present))} | traffic
    return (
        "\n".join([HEADING, *(f"{a},{b},{n},n{present[a]},n{present[b]}" for (a, b), n in cells.items())])
        + "\n"
    )


def least_cost(fabric, traffic, ranks, slots):
    """Tries every placement."""
    placements = np.zeros((1, 0), dtype=np.int8)
    for _ in range(ranks):
        roomy = [(host, placements[(placements == host).sum(axis=1) < n]) for host, n in enumerate(slots)]
        placements = np.vstack([np.c_[rows, np.full(len(rows), host, np.int8)] for host, rows in roomy])
    costs = np.zeros(len(placements), dtype=np.int64)
    for (a, b), count in traffic.items():
        costs += count * fabric.distances[placements[:, a], placements[:, b]]
    return int(costs.min())


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(40), marks=pytest.mark.sanitize),
        pytest.param(range(40, 1000), marks=pytest.mark.soak),
    ],
)
def test_small_plans_are_the_best_of_all_placements(racks, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        pods = rng.choice(
            [[[4, 4]], [[2, 2], [2, 2]], [[3, 1], [2]], [[1, 2, 3]], [[1], [1, 1], [2, 2]], [[4]]]
        )
        fabric = Fabric(racks.folder, pods)
        slots = (
            [rng.randint(1, rng.choice([1, 3])) for _ in fabric.places]
            if seed % 2
            else [1] * len(fabric.places)
        )
        ranks = min(sum(slots), rng.randint(5, 7 if seed % 2 else 8))
        density, bits = rng.choice([0.15, 0.4, 1]), rng.choice([3, 20, 44])
        pairs = [pair for pair in itertools.permutations(range(ranks), 2) if rng.random() < density]
        traffic = {pair: rng.getrandbits(rng.randint(bits // 2, bits)) for pair in pairs}
        present = rng.sample([host for host, count in enumerate(slots) for _ in range(count)], ranks)

        plan = fabric.plan(
            csv_of(traffic, present), "--hosts " + ",".join(f"n{h}:{n}" for h, n in enumerate(slots))
        )
        best = least_cost(fabric, traffic, ranks, slots)
        assert plan["cost_before"] == fabric.cost(traffic, present), seed
        assert plan["cost_after"] == fabric.cost(traffic, plan["placement"]) == best, seed
        assert all(count <= slots[host] for host, count in Counter(plan["placement"]).items()), seed
        assert plan["placement"] == present or best < plan["cost_before"], seed


def test_a_shuffled_grid_comes_close_to_blocks_and_always_alike(racks):
    side, fabric = 16, Fabric(racks.folder, [[4] * 4] * 4)
    cells = list(itertools.product(range(side), repeat=2))
    traffic = {
        (a, b): 2**60
        for (a, (x, y)), (b, (u, v)) in itertools.permutations(enumerate(cells), 2)
        if abs(x - u) + abs(y - v) == 1
    }
    blocks = [
        sum(((x >> bit & 1) * 2 + (y >> bit & 1)) * 4 ** (bit - 1) for bit in (1, 2, 3)) for x, y in cells
    ]
    matrix = csv_of(traffic, random.Random(1).sample(blocks, len(blocks)))
    plan = fabric.plan(matrix)
    assert plan["cost_after"] == pytest.approx(fabric.cost(traffic, plan["placement"]))
    assert plan["cost_after"] <= 1.05 * fabric.cost(traffic, blocks)
    assert set(Counter(plan["placement"]).values()) == {4}

    rows = matrix.splitlines()
    assert fabric.plan("\n".join([rows[0], *reversed(rows[1:])])) == plan


LINE = csv_of({(0, 1): 1_200_000_000, (1, 2): 65_536, (2, 3): 3_000}, [0, 2, 1, 3])


def with_numbers(big, middle, small, delimiter=","):
    text = LINE.replace(",", delimiter)
    return text.replace("1200000000", big).replace("65536", middle).replace("3000", small)


SPREADSHEETS = {
    "bom and crlf": "\ufeff" + LINE.replace("\n", "\r\n"),
    "utf-16 with tabs": LINE.replace(",", "\t").encode("utf-16"),
    "old mac": LINE.replace("\n", "\r"),
    "title and empty rows": "sep=;\nRun 7;;\n\n" + LINE.replace(",", ";").replace("\n", ";;\n;;;;\n"),
    "quotes": '"' + LINE.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "other columns": "".join(f"note,{','.join(reversed(row.split(',')))}\n" for row in LINE.upper().split()),
    "commas": with_numbers('"1,200,000,000"', '"65,536"', '"3,000"'),
    "points": with_numbers("1.200.000.000", "65.536", "3.000", ";"),
    "spaces": with_numbers("1\u202f200\u202f000\u202f000,00", "65\xa0536", "3 000", ";"),
    "exponents": with_numbers("1.2E+09", "65536.0", "3.00e3"),
    "decimal commas": with_numbers("1,2E+09", "65536,000", "3000,0", ";"),
    "two files": LINE.replace("1200000000", "200000000") + "bytes,source,destination\n1000000000,0,1\n",
}


@pytest.mark.sanitize
def test_a_matrix_reads_the_same_after_a_spreadsheet(racks):
    plan = racks.plan(LINE)
    assert (plan["traffic_bytes"], plan["uplink_after_bytes"]) == (1_200_068_536, 65_536)
    for name, text in SPREADSHEETS.items():
        again = racks.plan(text, "--hosts n[0-3]")
        assert again == plan, name


REFUSALS = [
    ("", "", "is empty; an MPI job"),
    (HEADING, "", "has no rows"),
    (b"PK\3\4\0\0", "", "save it as CSV"),
    (",0,1\n0,0,5\n1,5,0\n", "", "not a grid"),
    (LINE.replace("source_host", "Bytes"), "", 'two columns are named "bytes"'),
    (LINE + "Total,,1200068536\n", "", 'm.csv:9: the cell under "destination" is empty'),
    (LINE.replace("\n", "\r\n") + "0,1,\n", "", 'm.csv:9: the cell under "bytes" is empty'),
    (LINE + '0,1,"5\n', "", "m.csv:9: a quote opens here"),
    (LINE + "0,1,5,n1,n2\n", "", 'rank 0 is on "n1" here, but on "n0"'),
    (LINE + "0,-1,5\n", "", '"-1" is no rank'),
    (LINE + "0,65536,5\n", "", "past 65535"),
    (LINE + "0,5,5,n0,n4\n", "", "the host of rank 4"),
    (with_numbers("1,200,000,000", "1", "1"), "", "m.csv:6: this row has 8 cells"),
    (with_numbers("1", "1", "3.000"), "", '"3.000" may be 3 or 3000'),
    (with_numbers("1.200.000", "65,536", "1", ";"), "", "as in row 6"),
    *(
        (with_numbers(text, "1", "1"), "", "not a whole number")
        for text in ["1.5", "-1", "1.2 GB", "1e99", "nan"]
    ),
    (with_numbers("#####", "1", "1"), "", "too narrow"),
    (LINE.replace("n3", "-oProxy"), "", "is no host name"),
    (LINE.replace("n3", "10.9.9.9"), "", 'host "10.9.9.9" is not in fabric.json'),
    (LINE, "--hosts n0,n1", "4 ranks do not fit in 2 slots"),
    (LINE, "--hosts n[3-1]", "has no range"),
    (LINE, "--hosts n[0-99999]", "more than 8192 hosts"),
    (LINE, "--hosts n0:x", "not a number of slots"),
    (LINE, "--hosts n[0-3],10.177.100.100", "are one host"),
    (LINE, "--ranks 3", "but the matrix has 4"),
    (LINE, "--ranks 5", "but the matrix has 4"),
    (LINE, "--rankfile no/such", "cannot write no/such"),
    ("source,destination,bytes\n0,1,5\n", "", "name the hosts with --hosts"),
    ("source,destination,bytes\nn0,n1,5\n", "--hosts n0:2,n1", "only exchange equal hosts"),
    ("source,destination,bytes\nn0,10177100101,5\n", "", "import addresses as text"),
]


@pytest.mark.sanitize
def test_refusals_name_the_cause_and_write_nothing(racks):
    for matrix, options, cause in REFUSALS:
        assert cause in racks.plan(matrix, options, status=1)
    assert "would overwrite an input" in racks.plan(LINE, "--rankfile ./m.csv", status=2)
    racks.topology["links"][0]["state"] = "down"
    assert "no forwarding links join n0 on leaf0.0 and n2 on leaf0.1" in racks.plan(LINE, status=1)
    assert not (racks.folder / "out").exists()
    assert "a file each" in racks.plan(LINE, "--hosts n1:4 --rankfile ./out", status=1)


def test_other_hosts_and_the_rankfile(racks):
    (racks.folder / "hosts").write_text("# the next job\r\nn4 slots=2 max_slots=4\r\nn1\r\nn1\r\n")
    plan = racks.plan(LINE, "--hostfile hosts --rankfile ranks --cores 2")
    assert (plan["cost_before"], plan["cost_after"]) == (4 * 1_200_068_536, 6 * 65_536)
    one, other = plan["placement"][0], plan["placement"][2]
    assert {one, other} == {1, 4}
    assert (racks.folder / "ranks").read_text() == (
        f"rank 0=n{one} slot=0-1\nrank 1=n{one} slot=2-3\n"
        f"rank 2=n{other} slot=0-1\nrank 3=n{other} slot=2-3\n"
    )
    assert racks.plan(LINE, "--slots 4 --rankfile ranks")["hosts"] == 1
    assert (racks.folder / "ranks").read_text().split()[2::3] == [f"slot={core}" for core in range(4)]
    racks.plan(LINE, "--rankfile ranks")
    assert (racks.folder / "ranks").read_text().split()[2::3] == ["slot=0:*"] * 4


@pytest.mark.sanitize
def test_a_plan_avoids_hosts_that_are_gone(racks):
    racks.topology["links"][1]["state"] = "down"
    plan = racks.plan(LINE.replace("n3", "10.9.9.9"), "--hosts n0:2,n1:2")
    assert "no way to n2, 10.9.9.9" in plan["notes"]
    assert (plan["cost_before"], plan["cost_after"]) == (4 * 1_200_068_536, 2 * 65_536)


@in_lab("--hosts 1 --bridge")  # where no name reaches a resolver
def test_one_name_may_lack_the_domain_but_two_must_agree(tmp_path):
    fabric = Fabric(tmp_path, [[2, 2]])
    fabric.topology["hosts"][0]["name"] = "n0.west"
    assert fabric.plan(LINE)["ranks"] == 4
    run(["tribctl", "plan", "m.csv", "--topology", "fabric.json", "--hosts", "n1.east:4"])
    assert 'host "n0.east" is not in' in fabric.plan(LINE, "--hosts n0.east:4", status=1)


def test_a_matrix_of_hosts_moves_their_ranks_together(racks):
    rows = ["100,10.177.100.102,700", "100,10.177.100.102,1000", "101,10.177.100.103,50", "100,10.9.9.9,2048"]
    matrix = "source,destination,bytes\n" + "".join(f"10.177.100.{row}\n" for row in rows)
    plan = racks.plan(matrix, "--hosts n[0-4] --slots 2 --ranks 7")
    assert (plan["cost_before"], plan["cost_after"]) == (4 * 1050, 2 * 1050)
    assert plan["placement"][0:6:2] == plan["placement"][1:6:2]
    assert racks.distances[plan["placement"][0], plan["placement"][4]] == 2
    assert "no traffic within the rack of n0" in plan["notes"]
    assert "left out 2 KiB" in plan["notes"]
