"""libtrib under ThreadSanitizer. The switch is the ordinary build's."""

from harness import ROOT, program, run

CHURN = ROOT / "build-threads/test/threads/test-churn"
ROUNDS = 8


def test_threads_that_share_clients_do_not_race():
    library = ROOT / "build-threads/client/lib/libtrib.so"
    assert "__tsan_read" in run(["nm", "--dynamic", library]).stdout
    # ThreadSanitizer cannot lay out its memory under the wider address randomization of newer kernels.
    command = [program("tribd"), "--local", "--", "setarch", "--addr-no-randomize", CHURN, ROUNDS, 0]
    assert run(command, env={"TSAN_OPTIONS": "halt_on_error=1"}).stdout.split() == [str(ROUNDS)]
