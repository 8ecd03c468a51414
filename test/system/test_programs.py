"""Loading, replacing and unloading programs, and what is said of one that cannot be loaded."""

import json
import shlex
import time
import urllib.request

import pytest
from jobs import on_loopback, pool

from authoring import build, counters, program_command
from harness import BUILD, background, run, tribctl

HEADER = "#include <trib/program.h>\n"
PASS = "static enum trib_verdict pass(struct trib_context *c, const struct trib_datagram *d) { return 0; }\n"
VERSIONED = (
    HEADER
    + PASS
    + """
static const char *start(struct trib_context *c)
{
    trib_gauge(c, 0, VERSION);
    trib_gauge(c, 1, trib_setting(c, 0)->integer);
    trib_gauge(c, 2, (c->now_ns + c->unix_offset_ns) / 1000000000);
    return trib_allocate(c, 4096) ? NULL : "no table";
}
TRIB_PROGRAM(.start = start, .datagram = pass,
             .settings = (struct trib_setting[]){{"n", "a number", TRIB_SETTING_INTEGER, "5", 1, 9}, {0}},
             .counters = (struct trib_counter[]){{"version", "Its code", true}, {"n"}, {"started"}, {0}});
"""
)
OPERATOR = """
static void merge(void *a, const void *b, size_t n) {{}}
TRIB_PROGRAM(.operators = (struct trib_operator[]){{{{{}}}, {{0}}}});
"""
SIZES = ".input_size = 8, .partial_size = 8, .output_size = 8"
FLAWED = {
    "const struct trib_program trib_program = {.abi = 7};": "ABI version 7, and this is version 1",
    "int something_else;": "no symbol `trib_program`",
    "const char *gone(struct trib_context *); TRIB_PROGRAM(.start = gone);": "undefined symbol: gone",
    "TRIB_PROGRAM();": "offers nothing",
    OPERATOR.format(f'"mine", {SIZES}'): 'operator "mine" has no `merge`',
    OPERATOR.format(f'"sum", {SIZES}, .merge = merge'): "name of a built-in operator",
    PASS
    + 'TRIB_PROGRAM(.datagram = pass, .counters = (struct trib_counter[]){{"a b"}, {0}});': '"a b" needs',
}
GROWN = (
    HEADER.replace("#include", "#define trib_program old\n#include")
    + "#undef trib_program\n"
    + PASS
    + """const struct { struct old old; long more; } trib_program = {
    {TRIB_PROGRAM_ABI, sizeof trib_program, sizeof(struct trib_operator), sizeof(struct trib_setting),
     sizeof(struct trib_counter), .datagram = pass}, MORE};
"""
)
FAST_MATH = (
    HEADER
    + PASS
    + """static volatile double tiny = 1e-308;
static const char *start(struct trib_context *c) { tiny /= 1000; return tiny > 0 ? NULL : "flushed to zero"; }
TRIB_PROGRAM(.start = start, .datagram = pass);
"""
)
STATSD = ("statsd", "server=10.0.0.9:8125")


def refusal(*words):
    return run(["tribctl", "program", *words], status=1).stderr


def loaded(where=""):
    return [row["name"] for row in program_command("show", where=where)]


@pytest.mark.sanitize
@on_loopback("--pool 16M")
def test_what_cannot_be_loaded_is_refused_with_its_cause(tmp_path):
    file = tmp_path / "bad.so"
    for source, cause in FLAWED.items():
        message = refusal("load", build(file, HEADER + source))
        assert cause in message
        assert f'program "bad": {file}: ' in message
    assert "newer <trib/program.h>" in refusal("load", build(file, GROWN, flags="-DMORE=1"))

    whole = (BUILD / "programs/statsd.so").read_bytes()
    for contents, cause in {
        b"": "empty",
        b"int x;" * 99: "not a shared object",
        whole[:5000]: "cut short",
    }.items():
        file.write_bytes(contents)
        assert cause in refusal("load", file)
    file.write_bytes(whole)
    file.chmod(0o666)
    assert "any user may write" in refusal("load", file)

    for words, cause in {
        ("nonesuch",): 'no program "nonesuch" in ',
        ("./nonesuch.so",): "No such file",
        (tmp_path, "--name", "folder"): "not a file",
        ("statsd",): 'setting "server" is missing',
        ("statsd", "server=h1:8125"): "give an IPv4 address and a port",
        ("statsd", "server=10.0.0.9:65536"): "give an IPv4 address and a port",
        ("statsd", "server"): "write KEY=VALUE",
        (*STATSD, "interval_ms=0"): "a whole number from 1 to 3600000",
        (*STATSD, "interval=1"): 'no setting "interval"; it has server, interval_ms',
        (*STATSD, STATSD[1]): "given twice",
        (*STATSD, "--quota", "17M"): "raise `pool`",
        (*STATSD, "--quota", "1"): "give it at least 4K\n",
        (*STATSD, "--quota", "4095"): "give it at least 4K\n",
        (*STATSD, "--quota", "much"): "give a size",
        (*STATSD, "--name", "Stats\x1b"): "cannot be called",
    }.items():
        assert cause in refusal("load", *words)
    assert 'no program "statsd" is loaded' in refusal("unload", "statsd")
    assert (loaded(), pool()["held_bytes"], pool()["reserved_bytes"]) == ([], 0, 0)

    program_command("load", build(tmp_path / "grown.so", GROWN, flags="-DMORE=0"))
    program_command("load", build(tmp_path / "fast.so", FAST_MATH, flags="-Ofast"))
    program_command("load", *STATSD)
    assert "another program has that name" in refusal("load", "statsd", "server=10.0.0.8:8125")
    assert "already handles the datagrams for 10.0.0.9:8125" in refusal(
        "load", "statsd", "server=:8125", "--name=b"
    )
    assert loaded() == ["grown", "fast", "statsd"]


@pytest.mark.sanitize
@on_loopback("--workers 2 --http 0 --program 'statsd --name=first --quota=64K server=:8125'")
def test_a_rebuilt_file_gives_its_new_code_and_memory_comes_back(tmp_path):
    before = pool()["held_bytes"]
    assert 60000 < before == program_command("show", "first")[0]["held_bytes"] <= 65536
    file, began = tmp_path / "mine.so", time.time()
    # The dynamic linker never lets go of the first of these.
    for version, flags in enumerate(["-Wl,-z,nodelete", "", ""], 1):
        build(file, VERSIONED, flags=f"-DVERSION={version} {flags}")
        run(f"cd {tmp_path}; tribctl program load ./mine.so n={version + 3} --replace")
        assert (counters("mine")["version"], counters("mine")["n"]) == (version, version + 3)
        assert pool()["held_bytes"] == before + 4096
        if version == 1:
            program_command("unload", "mine")
    assert "no table: it asked for 4096 bytes" in refusal("load", file, "--replace", "--quota", "1K")
    assert began - 600 < counters("mine")["started"] <= time.time() + 1
    file.write_bytes(b"")
    assert "version=3" in run("tribctl program show").stdout

    url = tribctl("switch")[0]["http_url"].rstrip("/")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = direct.open(f"{url}/metrics").read().decode().splitlines()
    assert [line.split()[-1] for line in lines if 'program="mine"' in line and '"version"' in line] == ["3"]
    assert [row["settings"] for row in json.load(direct.open(f"{url}/api/program"))] == [None, None]

    program_command("unload", "mine")
    program_command("unload", "first")
    assert (loaded(), pool()["held_bytes"], pool()["reserved_bytes"]) == ([], 0, 0)


def test_the_configuration_is_checked_and_reloaded_whole(tmp_path):
    file, where = tmp_path / "tribd.conf", f"--socket {tmp_path}/s"
    port = json.loads(run("tribd --local -- tribctl --json switch show").stdout)[0]["udp_port"]

    def write(*entries):
        file.write_text(
            f'address = "127.0.0.1"; udp_port = {port}; mode = "adaptive"; pool = "16M"; hugepages = false;\n'
            f'control_socket = "{tmp_path}/s"; ports = ( {{ name = "lo"; kind = "udp"; }} );\n'
            "programs = (\n" + ",\n".join(f"{{ {entry} }}" for entry in entries) + ");\n"
        )

    def reload(status=0):
        return run(["tribctl", *shlex.split(where), "config", "reload"], status=status)

    mine, statsd = 'file = "./mine.so";', 'file = "statsd"; settings = { server = ":8125"; };'
    wrong = 'file = "./mine.so"; settings = { n = 10; };'
    build(tmp_path / "mine.so", VERSIONED, flags="-DVERSION=1")
    write(statsd, wrong)
    for check in ["--check"], []:
        message = run(["tribd", "-c", file, *check], status=1).stderr
        assert 'tribd.conf:5: program "mine": setting "n" cannot be "10"' in message
    write(statsd, mine)
    run(["tribd", "-c", file, "--check"])

    with background(["tribd", "-c", file]) as switch:
        assert any("tribd: ready" in line for line in switch.stderr)
        program_command("load", "statsd", "server=:9125", "--name=extra", where=where)
        assert "nothing has changed" in reload().stderr

        build(tmp_path / "mine.so", VERSIONED, flags="-DVERSION=2")
        write(wrong)
        assert "cannot be" in reload(status=1).stderr
        assert (loaded(where), counters("mine", where)["version"]) == (["statsd", "mine", "extra"], 1)
        write(statsd, mine)
        assert "programs.mine.digest" in reload().stdout
        assert counters("mine", where)["version"] == 2
        write(wrong.replace("10", "9"))
        reload()
        assert (loaded(where), counters("mine", where)["n"]) == (["mine", "extra"], 9)
        (tmp_path / "mine.so").unlink()
        reload()
        assert loaded(where) == ["mine", "extra"]
        switch.terminate()
        assert 'program "mine" keeps the code that it has, because its file is gone' in switch.stderr.read()
        assert switch.wait(30) == 0
