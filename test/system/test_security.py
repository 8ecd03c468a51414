"""Keys, tenants' own names and encryption, as an operator and the tenants meet them."""

import hashlib
import os
import re
import socket
import struct
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jobs import Job, Status

from harness import background, in_lab, run, tribctl, wait_for

LAB = Path("/run/trib-lab")
SECRET = "0nly4us!"  # as long as an i64, so that it can be a collective's element too


def edit(switch, old, new):
    file = LAB / f"{switch}.conf"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def reload(switch="leaf0", status=0):
    return run(f"tribctl --switch {switch} config reload", status=status)


def refusal(command, status=1):
    return run(command, status=status).stderr


def links(switch):
    return [row["protection"] for row in tribctl("connection", switch) if row["kind"] != "host"]


def log(switch):
    return run(f"trib-lab log {switch}").stdout


def test_a_key_is_made_once_and_read_strictly(tmp_path):
    def check(tenants, more=""):
        """From another folder than the file's."""
        entries = ", ".join(f'{{ name = "{name}"; key_file = "{file}"; }}' for name, file in tenants.items())
        (tmp_path / "t.conf").write_text(
            f'address = "127.0.0.1"; mode = "adaptive"; control_socket = "{tmp_path}/s"; {more}\n'
            f'ports = ({{ name = "n"; kind = "udp"; }});\ntenants = ({entries});'
        )
        return run(f"tribd --check -c {tmp_path}/t.conf", status=None).stderr

    key, copy = tmp_path / "a.key", tmp_path / "copy"
    said = run(f"umask 0; trib keygen {key}; trib keygen {tmp_path}/b.key").stdout
    digits = key.read_text().strip()
    assert re.fullmatch("[0-9a-f]{64}", digits) and digits[:8] not in said
    assert key.stat().st_mode & 0o777 == 0o600
    assert "never replaced" in refusal(f"trib keygen {key}") and key.read_text() == digits + "\n"
    assert "name the file" in refusal("trib keygen", 2)

    assert "t.conf:" not in check({"a": "a.key", "b": "b.key"})
    assert "could pose as a switch" in check({"a": "a.key"}, 'fabric_key_file = "a.key";')
    assert f"t.conf:3: key file {tmp_path}/c.key: No such file" in check({"a": "c.key"})
    copy.touch(0o640)
    for text, encoding in (
        (digits.upper(), "ascii"),
        (f" {digits}\r\n\r\n", "utf-8-sig"),
        (digits, "utf-16"),
    ):
        copy.write_text(text, encoding)
        assert "have the same key" in check({"a": "a.key", "b": "copy"})
    for text in ("", digits[1:], digits + "0", f"{digits}\n{digits}", digits + " " * 2000):
        copy.write_text(text)
        message = check({"a": "copy"})
        assert "64 hexadecimal digits" in message and digits[1:9] not in message
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in check({"a": "pipe"})
    key.chmod(0o604)
    assert "chmod o-rw" in check({"a": "a.key"})
    for message in (
        check({"a": digits}),
        refusal(f"trib seq next s --switch localhost --key-file {digits}", 2),
    ):
        assert "looks like a key itself" in message and digits[:8] not in message


def test_an_open_switch_says_so_and_cannot_satisfy_a_key(tmp_path):
    run(f"trib keygen {tmp_path}/k")
    assert "so it is open" in run("tribd --local --verbose -- true").stderr
    assert "cannot prove a key" in refusal(f"tribd --local -- trib seq next s --key-file {tmp_path}/k")


@pytest.mark.sanitize
@in_lab("--hosts 2 --tenant a --tenant b")
def test_tenants_need_their_keys_and_have_their_own_names(tmp_path):
    assert "so it is open" not in log("leaf0")
    assert 'needs the key of tenant "a"' in refusal("trib seq next s --tenant a --key-file none")
    assert 'another key for tenant "a"' in refusal(f"trib seq next s --tenant a --key-file {LAB}/keys/b.key")
    assert 'another key for tenant "a"' in refusal(f"trib seq next s --tenant a --key-file {LAB}/fabric.key")
    assert "does not encrypt" in refusal("trib seq next s --tenant a --require-encryption")
    assert "needs the tenant's key" in refusal(
        "TRIB_REQUIRE_ENCRYPTION=yes trib seq next s --key-file none", 2
    )
    assert "neither true nor false" in refusal("TRIB_REQUIRE_ENCRYPTION=ja trib seq next s --tenant a", 2)
    assert "No such file" in refusal("trib seq next s --tenant a --key-file ''", 2)

    (tmp_path / "client.conf").write_text("tenant = a\nkey_file = ~/keys/a.key\n")
    from_file = {"TRIB_CONFIG": str(tmp_path / "client.conf"), "HOME": str(LAB), "TRIB_KEY_FILE": ""}
    assert run("trib seq next s; trib seq next s", env=from_file).stdout == "1\n2\n"
    assert run("trib seq next s --tenant b").stdout == "1\n"
    assert run("for t in a b; do trib atomic faa k 5 --tenant $t; done").stdout == "0\n0\n"
    run("trib lock l --tenant a -- trib lock l --tenant b --timeout 0 -- true")
    run("trib lock l --tenant a -- trib lock l --tenant a --timeout 0 -- true", status=3)
    for tenant in "ab":
        run(f"trib publish t from-{tenant} --tenant {tenant}")
        assert run(f"trib subscribe t --from 1 --count 1 --tenant {tenant}").stdout == f"1\tfrom-{tenant}\n"

    # Both tenants' first ranks wait under one name before either's second comes.
    for verb, line, results in (("allreduce", "{}", ["3", "30"]), ("combine", "k\\t{}", ["k\t3", "k\t30"])):
        with ExitStack() as stack:
            ranks = []
            for rank, tenant, value in ((0, "a", 1), (0, "b", 10), (1, "b", 20), (1, "a", 2)):
                if len(ranks) == 2:
                    wait_for(lambda: [row["state"] for row in tribctl("group")].count("forming") == 2)
                place = f"--tenant {tenant} --job j --group {verb} --size 2 --rank {rank}"
                command = f"printf '{line.format(value)}\\n' | trib {verb} {place}"
                ranks.append(stack.enter_context(background(command)))
            printed = [rank.communicate(timeout=60)[0] for rank in ranks]
        assert [set((printed[i] + printed[3 - i]).splitlines()) for i in (0, 1)] == [{r} for r in results]


@contextmanager
def capture(namespace, device, file):
    command = f"ip netns exec {namespace} python3 -c".split()
    tap = (
        "import select, socket, sys\n"
        "tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)\n"
        "tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)\n"
        f"tap.bind(('{device}', 3)); print(flush=True)\n"
        f"with open('{file}', 'wb') as out:\n"
        "    while tap in select.select([tap, 0], [], [])[0]: out.write(tap.recv(1 << 17))\n"
    )
    with background([*command, tap]) as process:
        process.stdout.readline()
        yield
        assert process.communicate(timeout=30) == ("", "")


@pytest.mark.sanitize
@pytest.mark.parametrize("options", ["--encrypt --port linux,af_packet", "--tenant default"])
@in_lab("--hosts 2 --leaves 2 --workers 2 {options}")
def test_a_capture_shows_every_engines_data_unless_it_is_encrypted(options, tmp_path):
    number = int.from_bytes(SECRET.encode(), "little")
    run(f"yes {number} | head -1000 > {tmp_path}/numbers || true")
    with capture("h1", "eth0", tmp_path / "host"), capture("leaf1", "spine0", tmp_path / "uplink"):
        most = run(
            f"trib-lab each -- trib allreduce --op max --type i64 --group group-name {tmp_path}/numbers"
        )
        merged = run("trib-lab each -- bash -c 'printf \"combine-key\\t2\\n\" | trib combine'")
        script = (
            "trib seq next sequence-name; trib lock lock-name -- true; trib atomic write key-name key-value;"
            "trib atomic read key-name; trib publish topic-name message-text;"
            "trib subscribe topic-name --from 1 --count 1; trib doctor"
        )
        said = run(["trib-lab", "on", 1, "--", "bash", "-ec", script]).stdout
    assert most.stdout.count(str(number)) == 2000 and "combine-key\t4" in merged.stdout
    assert "key-value" in said and "message-text" in said

    encrypted = "--encrypt" in options
    assert ("traffic is encrypted" in said) == encrypted
    assert links("spine0") == ["encrypted" if encrypted else "key"] * 2
    words = [
        SECRET,
        "group-name",
        "sequence-name",
        "lock-name",
        "key-name",
        "key-value",
        "topic-name",
        "message-text",
    ]
    keys = [(LAB / name).read_text().strip() for name in ("keys/default.key", "fabric.key")]
    for place in ("host", "uplink"):
        seen = (tmp_path / place).read_bytes()
        assert len(seen) > 16000
        assert [word for word in [*words, "combine-key"] if (word.encode() in seen) == encrypted] == []
        assert not any(key.encode() in seen or bytes.fromhex(key) in seen for key in keys)
    assert not any(key[:8] in log("leaf0") + run("tribctl config show").stdout for key in keys)


def derive(key, number, context, size=32):
    return hashlib.blake2b(key=key, salt=struct.pack("<Q", number), person=context, digest_size=size).digest()


@in_lab("--hosts 1 --encrypt")
def test_the_wire_is_as_the_docs_say():
    """A client made from docs/encryption-protocol.md, with OpenSSL's X25519 and AES-GCM."""

    def ask(kind, fields, size):
        link.send((bytes([0xB1, kind]).ljust(32, b"\0") + fields).ljust(size, b"\0"))
        answer = link.recv(2000)
        assert answer[1] == kind + 1
        return answer[32:]

    def keyed(text):
        return hashlib.blake2b(text, key=key, digest_size=32).digest()

    def cipher(direction, header):
        generation = int.from_bytes(header[8:14], "big") >> 23
        return AESGCM(derive(derive(root, direction, b"tribroot"), generation, b"tribdata", 16))

    key, own = bytes.fromhex((LAB / "keys/default.key").read_text()), X25519PrivateKey.generate()
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    link.settimeout(30)
    link.connect(("10.77.255.1", 7640))
    head = ask(1, b"my nonce", 64)[:16] + struct.pack(">HBIIB", 0, 1, 10000, 1 << 20, 1)
    head += own.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
    connect = b"\xb1\3" + head + bytes(32) + b"\0\7default"
    answer = ask(3, head + keyed(connect) + b"\0\7default", 1400)
    assert answer[14] == 2  # encrypted, though the client asked for less
    welcome = b"\xb1\4" + answer[:47] + bytes(32) + b"\0\5leaf0"
    root = keyed(connect + welcome + own.exchange(X25519PublicKey.from_public_bytes(answer[15:47])))
    assert answer[47:79] == derive(root, 1, b"tribroot")

    for packet in (0, 1 << 23):
        ping = b"\xb1\x98" + answer[8:14] + packet.to_bytes(6, "big") + bytes(18)
        link.send(ping + cipher(2, ping).encrypt(bytes(6) + ping[8:14], bytes(8), ping))
        pong = link.recv(2000)
        assert cipher(3, pong).decrypt(bytes(6) + pong[8:14], pong[32:], pong[:32]) == struct.pack(
            ">Q", packet + 1
        )


@pytest.mark.sanitize
@in_lab("--hosts 4 --leaves 2 --encrypt --loss 1 --mtu 1280,9000")
def test_an_encrypted_job_outlives_loss_and_restarts_but_not_a_downgrade():
    with Job(range(4), tree=[[0, 1], [2, 3]], TRIB_REQUIRE_ENCRYPTION="0") as job:
        with job.running(30_000):
            for switch in ("leaf1", "spine0"):
                job.wait_for_progress()
                run(f"trib-lab restart {switch}")
            job.wait_for_progress(amount=1 << 20)
        assert job.row()["epoch"] >= 3

        edit("leaf1", "encrypt = true;", "")
        assert "end them before you change its `encrypt`" in reload("leaf1", status=1).stderr
        run("trib-lab restart leaf1")
        job.begin(10)
        job.expect(Status.REFUSED, "does not encrypt", ranks=job.ranks[2:])
        job.kill()
    fresh = "TRIB_REQUIRE_ENCRYPTION=0 trib-lab each -- trib barrier"
    assert 'differ in `encrypt` for tenant "default"' in refusal(fresh)


@in_lab("--hosts 4 --leaves 2 --tenant a --tenant b")
def test_keys_change_with_a_reload():
    def renew(file):
        run(f"mv {LAB}/{file} {LAB}/old; trib keygen {LAB}/{file}")

    with Job([0, 2], TRIB_TENANT="a") as spared, spared.running(1000):
        with background("trib lock l --tenant b --lease 1 -- bash -c 'echo; read'") as holder:
            holder.stdout.readline()
            renew("keys/b.key")
            assert re.search(r"tenants\[b\].key_file +fingerprint \w{8} +fingerprint", reload().stdout)
            assert holder.wait(30) == 5
        assert "ended 1 connection of" in log("leaf0")
        assert "another key" in refusal(f"trib seq next s --tenant b --key-file {LAB}/old")
        assert run("trib seq next s --tenant b").stdout == "1\n"
        assert spared.row()["epoch"] == 1

        edit("spine0", 'b.key";', 'b.key"; encrypt = true;')
        reload("spine0")
        wait_for(lambda: links("spine0") == ["encrypted"] * 2, "the uplinks to be encrypted")
        spared.wait_for_progress()

        renew("fabric.key")
        reload("leaf1")
        wait_for(lambda: "takes only switches that have its fabric key" in log("leaf1"), "the refusal")
        assert links("leaf1") == []
        for switch in ("spine0", "leaf0"):
            reload(switch)
        spared.wait_for_progress()


@in_lab("--hosts 1 --tenant a")
def test_a_host_cannot_be_a_switch(tmp_path):
    """Neither as an open switch, nor with its tenant's key for the fabric's."""
    run(f"trib keygen {tmp_path}/own.key")
    keyed = f'fabric_key_file = "{LAB}/keys/a.key"; tenants = ({{ name = "a"; key_file = "own.key"; }});'
    for keys in ("", keyed):
        (tmp_path / "c").write_text(
            f'address = "10.77.0.1"; mode = "adaptive"; control_socket = "{tmp_path}/s"; {keys}'
            'ports = ({ name = "n"; kind = "udp"; }); parents = ({ address = "10.77.255.1"; port = "n"; });'
        )
        with background(f"exec timeout 60 tribd -c {tmp_path}/c") as pretender:
            assert "takes only switches" in next(line for line in pretender.stderr if "uplink" in line)
            pretender.terminate()
            pretender.wait(30)
    assert links("leaf0") == []
