"""The man pages, bash completion and systemd unit. `./run test package` and `vm` try the packages."""

import re
import shlex

import pytest

from harness import BIN, BUILD, ROOT, run


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("trib.1", ["allreduce", "--join-timeout", "fanand", "TRIB_SWITCH"]),
        ("trib-lab.1", ["--uplink-rate", "--ranks-per-host"]),
        ("tribd.8", ["--check", "SIGHUP"]),
        ("tribctl.8", ["--json", "fdb"]),
    ],
)
def test_man_page(page, words):
    done = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", BUILD / "packaging" / page])
    assert done.stderr == ""
    assert not re.search("@[A-Z]+@", done.stdout)
    assert [word for word in words if word not in done.stdout] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("trib allr", "allreduce"),
        ("trib --", "--help --version"),
        ("trib allreduce --jo", "--job --join-timeout"),
        ("trib allreduce --op pr", "prod"),
        ("trib allreduce --rank 0 --type i6", "i64"),
        ("trib atomic --space volatile fax", "faxor"),
        ("trib nonsense --", ""),
        ("trib $(exit) ", ""),
        ("tribctl --switch leaf0 po", "pool port"),
        ("tribctl --json state ", "backup restore show"),
        ("tribctl config r", "reload"),
        ("tribd --ch", "--check"),
        ("tribd -c ", ""),
        ("trib-lab --mode ", "adaptive poll"),
        ("trib-lab each --la", "--label"),
        ("trib-lab --hosts 2 -- trib allr", "allreduce"),
    ],
)
def test_completion(line, expected):
    words = line.split(" ")
    script = f"""
        source /usr/share/bash-completion/bash_completion
        source {shlex.quote(str(ROOT))}/packaging/completion.bash
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_WORDS=("$@") COMP_CWORD={len(words) - 1}
        _trib_complete "$1" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}"
    """
    assert run(["bash", "-c", script, "-", *words]).stdout == expected + "\n"


def test_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "tribd.service"
    unit.write_text((ROOT / "packaging/tribd.service.in").read_text().replace("@bindir@", str(BIN)))
    assert "tribd" not in run(["systemd-analyze", "verify", "--man=no", unit]).stderr
    run(["systemd-analyze", "security", "--offline=true", "--threshold=35", unit])
