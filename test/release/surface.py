"""The public names of the build under test, and the file in which a release records them.

A line of that file is `subject: fact; fact; ...`.
"""

import json
import re
import sys
import tempfile
from typing import Any

import abi
from abi import Facts

from harness import BIN, BUILD, ROOT, background, lab, run, wait_for

# Enough of everything that each of tribctl's lists has a row, and each section of the file an entry.
FABRIC = """--hosts 2 --leaves 2 --tenant default --program ratelimit --program 'statsd server=:8125'
    --setting http_port=9640 --setting 'spaces=({name="more";})'
    --setting 'leaf0:static_macs=({mac="02:00:00:00:00:01"; port="h0";})'"""
WORK = """trib-lab each -n -- trib perf barrier --iterations 10 --json
    { trib seq next s; trib publish t m; trib atomic write k v; } >/dev/null"""
FETCH = "import urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open(input()).read().decode())"


def dump(facts: Facts) -> str:
    return "".join(
        f"{subject}: {'; '.join(sorted(facts[subject]))}".rstrip() + "\n" for subject in sorted(facts)
    )


def load(text: str) -> Facts:
    lines = (line.partition(":") for line in text.splitlines())
    return {subject: set(facts.strip().split("; ")) - {""} for subject, _, facts in lines}


def _help(command: str) -> tuple[set[str], set[str]]:
    """The verbs and the options that a command's --help lists."""
    text = run([*command.split(), "--help"], env={"COLUMNS": "200"}).stdout
    verbs = re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+(?=  ))?) ", text, re.M)
    columns = re.findall(r"^  (-.*?)(?:  |$)", text, re.M)
    return set(verbs), set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(columns)))


def _commands() -> Facts:
    found = {}
    for program in "trib", "tribctl", "tribd", "trib-lab":
        verbs, found[program] = _help(program)
        for verb in verbs:
            found[f"{program} {verb}"] = set.union(*_help(f"{program} {verb}"))
    return found


def _variables() -> set[str]:
    files = [BIN / "trib", BIN / "tribctl", BIN / "tribd", *BUILD.glob("client/*/libtrib*.so")]
    files += [*ROOT.glob("client/python/trib/**/*.py"), *ROOT.glob("test/lab/triblab/*.py")]
    names = set()
    for file in files:
        text = run(["readelf", "-p", ".rodata", file]).stdout if file.suffix != ".py" else file.read_text()
        names.update(re.findall(r'\b(TRIB_[A-Z_]*[A-Z])(?:"|$)', text, re.M))
    return names - set(re.findall(r"TRIB_\w+", abi.preprocess("-dD")))


def _client_settings() -> Facts:
    with tempfile.NamedTemporaryFile("w") as file:
        print("x = 1", file=file, flush=True)
        complaint = run(["trib", "doctor"], env={"TRIB_CONFIG": file.name}, status=2).stderr
    spark, hadoop = (
        "".join(source.read_text() for source in ROOT.glob(f"client/jvm/{part}/src/main/**/*.java"))
        for part in ("spark", "hadoop")
    )
    return {
        "variables": _variables(),
        "client.conf": set(re.findall(r"\w+", complaint.split("known:")[1])),
        "spark": set(re.findall(r'new Setting<>\(\s*"(\w+)"', spark)),
        "hadoop": set(re.findall(r'"(tributary\.[a-z.]+)"', hadoop)),
    }


def _keys(value: Any, prefix: str = "") -> set[str]:
    if isinstance(value, list):
        return set().union(*(_keys(item, prefix) for item in value))
    if not isinstance(value, dict):
        return set()
    return set().union(*({prefix + key} | _keys(item, f"{prefix}{key}.") for key, item in value.items()))


def _rows(noun: str, *options: str) -> Any:
    command = ["tribctl", "--json", noun, "show", *options]
    return wait_for(lambda: json.loads(run(command).stdout), f"a row of `tribctl {noun} show`")


def _fetch(route: str) -> str:
    command = ["ip", "netns", "exec", "leaf0", sys.executable, "-c", FETCH]
    return run(command, stdin=f"http://127.0.0.1:9640{route}").stdout


def _switch() -> Facts:
    """Runs in the lab."""
    found = {"json trib perf": _keys(json.loads(run(WORK).stdout))}
    found["json group --ended"] = _keys(_rows("group", "--ended"))
    nouns = [verb.split()[0] for verb in _help("tribctl")[0] if verb.endswith(" show")]
    # These hold a lock and a group for as long as their input is open.
    with background("exec trib lock l -- cat"), background("exec trib broadcast --group g --size 1"):
        found |= {f"json {noun}": _keys(_rows(noun)) for noun in nouns}
    for metric in _rows("counter"):
        found[f"metric {metric['metric']}"] = {metric["kind"], *metric["labels"]}
    found["tribd.conf"] = {re.sub(r"\[.*?\]", "", row["setting"]) for row in _rows("config")}
    found["drops"] = {row["reason"] for row in _rows("drop")}
    found["routes"] = {row["path"] for row in json.loads(_fetch("/api/"))}
    found["routes"] |= {route for route in ("/", "/metrics") if _fetch(route).strip()}
    return found


def facts() -> Facts:
    switch = lab([sys.executable, __file__], FABRIC, env={"PYTHONPATH": str(ROOT / "test")})
    return abi.facts() | _commands() | _client_settings() | load(switch.stdout)


if __name__ == "__main__":
    print(dump(_switch()), end="")
