"""Where scripts/jvm.sh leaves the jars and the test programs, and how to start a JVM cheaply."""

from harness import ROOT

OUTPUT = ROOT / "build-jvm"
JARS = OUTPUT / "jars"
CHEAP = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xshare:auto"]


def jar(artifact: str) -> str:
    assert (JARS / f"{artifact}.jar").exists(), f"{artifact}.jar is missing: run ./run test jvm"
    return str(JARS / f"{artifact}.jar")


def classpath(artifact: str) -> list[str]:
    """The other people's jars that a module's tests run on."""
    return (OUTPUT / artifact / "classpath").read_text().strip().split(":")


def programs(artifact: str) -> str:
    """The folder of a module's compiled test programs."""
    return str(OUTPUT / artifact / "test-classes")
