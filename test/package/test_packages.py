"""The Debian packages, installed into a clean root as a user would."""

import re

import pytest

from manual.pages import saved
from roots import Root

ALLREDUCE = "for r in 0 1; do echo 21 | TRIB_RANK=$r TRIB_SIZE=2 trib allreduce & done; wait"


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    root = Root(tmp_path_factory.mktemp("package") / "root")
    root.install(["libtrib0", "libtrib-dev", "tributary-client"])
    return root, root.installed()


@pytest.fixture(scope="module")
def switch(clients):
    root, _ = clients
    root.install(["tributary-switch", "tributary-programs", "tributary-lab", "tributary-doc"])
    return root


def test_clients_need_no_dpdk(clients):
    root, installed = clients
    assert not [name for name in installed if re.match("librte|libdpdk|dpdk", name)]
    assert root.run("trib --version").stdout.startswith("trib ")


def test_allreduce_without_root(switch):
    job = f"tribd --local -- sh -c '{ALLREDUCE}; tribctl --json group show'"
    output = switch.run(f"setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/tmp {job}").stdout
    assert output.startswith("42\n42\n")
    assert re.search(r'"operations": 1\b', output)


def test_switch_and_hosts_find_the_shipped_programs(switch):
    job = "tribd --local --program exactsum -- trib allreduce --op exactsum"
    assert switch.run(f"echo 0.5 | TRIB_RANK=0 TRIB_SIZE=1 {job}").stdout == "0.5\n"
    assert switch.run("tribd --local --program ratelimit -- trib call ratelimit key").stdout.strip() == "99"


@pytest.mark.parametrize("kind", ["linux", "af_packet", "tap"])
def test_allreduce_in_a_lab(switch, kind):
    job = f"echo 21 | trib-lab --hosts 2 --port {kind} -- trib-lab each -- trib allreduce"
    assert switch.run(job).stdout == "42\n42\n"


def test_the_manuals_example_builds_on_the_headers(switch):
    switch.install([], ["gcc", "libc6-dev", "pkgconf"])
    (switch.path / "root/sum.c").write_text(saved("getting-started.md", "sum.c"))
    switch.run("cd; cc sum.c -o sum $(pkg-config --cflags --libs trib)")
    assert switch.run("TRIB_RANK=0 TRIB_SIZE=1 tribd --local -- ~/sum").stdout == "1 ranks, sum 0.5\n"


def test_an_mpi_program_is_offloaded(switch):
    switch.install(["tributary-mpi"], ["openmpi-bin", "python3-mpi4py"])
    program = "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"
    job = f"trib-lab mpirun -- python3 -c '{program}'; tribctl --json group show"
    output = switch.run(f'TRIB_MPI_REQUIRE=1 trib-lab --hosts 4 -- sh -ec "{job}"').stdout
    assert re.search(r'"operations": [1-9]', output)


def test_installing_enables_nothing_and_purging_leaves_nothing(switch):
    assert (switch.path / "lib/systemd/system/tribd.service").exists()
    assert not list((switch.path / "etc/systemd").rglob("tribd.service"))
    for page in "man8/tribd.8", "man8/tribctl.8", "man1/trib.1", "man1/trib-lab.1":
        assert (switch.path / f"usr/share/man/{page}.gz").exists()
    switch.run("apt-get -qq purge 'tributary-*' 'libtrib*'")
    assert switch.run("find /etc /usr -name 'trib*' -o -name 'libtrib*'").stdout == ""
