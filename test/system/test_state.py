"""The state directory and the switch's limits: what is full, damaged, backed up or restored."""

import os
import random
import shutil
from pathlib import Path

import pytest
from homes import NO, LabHome, LocalHome, refusal, row, trib

from harness import background, in_lab, run, tribctl, wait_for

VALUE = "v" * 1000


def fill(space):
    """Writes keys until the switch refuses. Returns those that it took, and what it then said."""
    result = run(["trib-fill", space])
    return result.stdout.split(), result.stderr


def assert_kept(keys, space):
    assert trib(f"atomic list fill/ --space {space}").split() == sorted(keys)
    for key in (keys[0], keys[-1]):
        assert trib(f"atomic read {key} --space {space}") == VALUE


@pytest.mark.sanitize
@in_lab("--hosts 1 --pool 8M")
def test_a_full_table_refuses_and_evicts_nothing():
    trib("seq next ids --space volatile")
    with background("exec trib lock --space volatile l -- sh -c 'echo $TRIB_FENCE; cat'") as holder:
        token = int(holder.stdout.readline())
        keys, complaint = fill("volatile")
        assert len(keys) > 1000
        assert "pool" in complaint
        assert row("space", "volatile")["keys"] == len(keys)
        assert row("lock", "l")["token"] == token
        assert_kept(keys, "volatile")
        assert trib("seq next ids --space volatile") == "2"
        run("xargs -n 1 trib atomic delete --space volatile", stdin="\n".join(keys[:20]))
        trib(f"atomic write fill/again {VALUE} --space volatile")
        assert holder.communicate("", 30) == ("", "")


def check_full_disk(home, make_room):
    number = int(trib("seq next ids"))
    keys, complaint = fill("default")
    assert len(keys) > 100
    assert "state" in complaint
    assert_kept(keys, "default")
    home.restart()
    assert_kept(keys, "default")
    make_room(keys)
    trib(f"atomic write again {VALUE}")
    assert int(trib("seq next ids")) > number
    home.restart()
    assert trib("atomic read again") == VALUE


@pytest.mark.sanitize
@in_lab("""--hosts 1 --setting 'state_limit="1M"'""")
def test_the_state_limit_refuses_and_loses_nothing():
    check_full_disk(LabHome(), lambda keys: run("xargs -n 1 trib atomic delete", stdin="\n".join(keys[:40])))


@in_lab("--hosts 1")
def test_a_full_file_system_refuses_and_loses_nothing(tmp_path):
    """The lab is here for its right to mount."""
    run(f"mount -t tmpfs -o size=1m small {tmp_path}")
    with LocalHome(tmp_path / "state") as home:
        (tmp_path / "ballast").write_bytes(bytes(300_000))
        check_full_disk(home, lambda _: (tmp_path / "ballast").unlink())


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def renumber(data, choose, number):
    """Changes the transaction number in one of LMDB's two meta pages."""
    content = data.read_bytes()
    offset = choose((144, 4096 + 144), key=lambda at: int.from_bytes(content[at : at + 8], "little"))
    overwrite(data, offset, number.to_bytes(8, "little"))


DAMAGE = {
    "older state made newest": lambda data: renumber(data, min, 256),
    "newest state made older": lambda data: renumber(data, max, 0),
    "newer": lambda data: replace(data, b"tributary state 1", b"tributary state 2"),
    "changed value": lambda data: replace(data, b"precious", b"pernicio"),
    "changed key": lambda data: replace(data, b"treasure", b"treasurx"),
    "empty": lambda data: os.truncate(data, 0),
    "cut short": lambda data: os.truncate(data, 8192),
    "missing": Path.unlink,
    "no header": lambda data: overwrite(data, 0, bytes(8192)),
    "noise": lambda data: overwrite(data, 8192, random.Random(1).randbytes(data.stat().st_size - 8192)),
}


@pytest.mark.sanitize
def test_a_damaged_or_newer_directory_stops_the_start_and_stays_as_it_is(tmp_path):
    with LocalHome(tmp_path / "good"):
        trib("atomic write treasure precious")
        trib("seq next ids")
        assert "in use" in run(f"tribd --local --state {tmp_path}/good -- echo ran", status=1).stderr
    for name, damage in DAMAGE.items():
        state = shutil.copytree(tmp_path / "good", tmp_path / f"copy{len(os.listdir(tmp_path))}")
        damage(state / "data.mdb")
        before = {file.name: file.read_bytes() for file in state.iterdir()}
        result = run(["tribd", "--local", "--state", state, "--", "echo", "ran"], status=None)
        assert (name, result.returncode, result.stdout) == (name, 1, "")
        assert str(state) in result.stderr
        assert ("newer" if name == "newer" else "damaged") in result.stderr
        assert {file.name: file.read_bytes() for file in state.iterdir()} == before, name
    assert run(f"tribd --local --state {tmp_path}/good -- trib atomic read treasure").stdout == "precious\n"


@in_lab("--hosts 3 --setting max_lease=2")
def test_a_backup_under_load_restores_without_reissuing_anything(tmp_path):
    def issue(name):
        commands = [f"seq next {name}", f"publish {name} x", f"lock {name} -- printenv TRIB_FENCE"]
        return [int(trib(command)) for command in commands]

    state, backup = tribctl("state")[0]["directory"], tmp_path / "backup"
    issue("old")
    with background(["trib-record", "load", 1, tmp_path / "history"]) as load:
        wait_for(lambda: tribctl("state")[0]["commits"] > 200, "the load to build up")
        trib("atomic write saved yes")
        run(["tribctl", "state", "backup", backup])
        assert "exists" in run(["tribctl", "state", "backup", backup], status=1).stderr
        assert load.communicate("", 30) == ("", "")
    run(f"trib-history <{tmp_path}/history")

    trib("atomic write unsaved yes")
    trib(f"seq next old {2**32}")
    run("trib-lab restart")
    issued = issue("old") + issue("new")
    run(["tribctl", "state", "restore", backup, state], status=1)
    run(f"trib-lab kill; mv {state} {state}.old; tribctl state restore {backup} {state}; trib-lab start")

    assert all(after > before for before, after in zip(issued, issue("old") + issue("new"), strict=True))
    assert trib("atomic read saved") == "yes"
    refusal("atomic read unsaved", NO)


def test_numbers_go_on_rising_whichever_backups_are_restored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def use(state, backup):
        script = f"trib seq next s && tribctl state backup {backup} >&2"
        result = run(["tribd", "--local", "--state", state, "--", "sh", "-c", script])
        return int(result.stdout.split()[0])

    numbers = [use("state0", "backup0")]
    for step, source in enumerate(["backup0", "backup1", "backup2", "backup0"], 1):
        run(f"tribctl state restore {source} state{step}")
        numbers.append(use(f"state{step}", f"backup{step}"))
    assert numbers == sorted(set(numbers))

    refused = run(f"tribctl state restore backup0 far --skip {2**64 - 1}", status=1)
    assert "2^63" in refused.stderr
    by_hand = "mkdir -m 700 copy; cp backup0 copy/data.mdb; tribd --local --state copy -- true"
    assert "holds a backup" in run(by_hand, status=1).stderr


def test_the_directory_is_closed_to_other_users(tmp_path):
    start = f"tribd --local --state {tmp_path}/a/b -- true"
    run(start)
    assert (tmp_path / "a/b").stat().st_mode & 0o777 == 0o700
    (tmp_path / "a/b").chmod(0o755)
    assert "open to other users" in run(start, status=1).stderr


@pytest.mark.parametrize(("before", "after"), [("true", "false"), ("false", "true")])
@in_lab("--hosts 1")
def test_a_space_with_keys_cannot_change_its_durability(tmp_path, before, after):
    """The lab is here for a loopback interface of its own."""

    def switch(durable):
        (tmp_path / "t.conf").write_text(
            f"""address = "127.0.0.1"; mode = "adaptive"; ports = ({{ name = "n"; kind = "udp"; }});
            control_socket = "{tmp_path}/sock"; state_directory = "{tmp_path}/state";
            spaces = ({{ name = "s"; durable = {durable}; }});"""
        )
        return ["tribd", "-c", tmp_path / "t.conf"]

    with background(switch(before)) as tribd:
        run("TRIB_SWITCH=127.0.0.1 trib atomic write k v --space s")
        tribd.terminate()
        tribd.wait()
    assert f'space "s" with durable = {before}' in run(switch(after), status=1).stderr


@in_lab("--hosts 1 --state {tmp_path}/kept")
def test_the_lab_keeps_its_state_where_it_is_told(tmp_path):
    trib("atomic write k v")
    run("trib-lab kill")
    assert run(f"tribd --local --state {tmp_path}/kept/leaf0 -- trib atomic read k").stdout == "v\n"
