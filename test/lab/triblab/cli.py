"""trib-lab's command line: a lab to start, or a verb inside one."""

import argparse
import os
import signal
import sys
from pathlib import Path

from . import options, programs, state, supervisor
from .common import LabError, say, shell_status
from .topology import Topology
from .verbs import VERBS


def _start_lab(words: list[str], command: list[str]) -> int:
    verbs = "".join(f"  {name:9}{verb.summary}\n" for name, verb in VERBS.items())
    parser = argparse.ArgumentParser(
        prog="trib-lab",
        usage="%(prog)s [OPTIONS] [-- CMD]\n       %(prog)s VERB ...",
        description="Runs CMD (default: a shell) in a private fabric of namespaces that vanishes with it.",
        epilog=f"verbs, inside a lab (each has its own --help):\n{verbs}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    options.add_arguments(parser)
    chosen, unknown = parser.parse_known_args(words, options.Options())
    if unknown:
        parser.error(f"{unknown[0]!r} is not an option or a verb (see --help); a command goes after `--`")
    programs.share_folders(chosen.program)
    return supervisor.run(Topology(chosen, sorted(os.sched_getaffinity(0))), command)


def _run_verb(name: str, words: list[str], command: list[str]) -> int:
    verb = VERBS[name]
    parser = argparse.ArgumentParser(prog=f"trib-lab {name}", description=verb.summary, allow_abbrev=False)
    verb.add_arguments(parser)
    if verb.takes_command:
        parser.usage = parser.format_usage().removeprefix("usage: ").rstrip() + " -- CMD"
    arguments, unknown = parser.parse_known_args(words, argparse.Namespace(verb=name, command=command))
    if verb.takes_command and not command:
        parser.error("a command must follow `--`")
    if unexpected := unknown + ([] if verb.takes_command else command):
        parser.error(f"unexpected {unexpected[0]!r}")
    return verb.run(state.load(name), arguments)


def main() -> int:
    words, command = sys.argv[1:], []
    if "--" in words:
        split = words.index("--")
        words, command = words[:split], words[split + 1 :]
    try:
        if words and words[0] in VERBS:
            return _run_verb(words[0], words[1:], command)
        # The programs that were built or installed with this one come first.
        os.environ["PATH"] = f"{Path(sys.argv[0]).absolute().parent}:{os.environ.get('PATH', os.defpath)}"
        return _start_lab(words, command)
    except LabError as error:
        say(str(error))
        return error.status
    except KeyboardInterrupt:
        return shell_status(-signal.SIGINT)
    except BrokenPipeError:
        return shell_status(-signal.SIGPIPE)
    except OSError as error:
        say(str(error))
        return 1
