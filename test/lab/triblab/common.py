"""What every part of trib-lab shares: its folder, its errors and how it reports."""

import re
import sys
from pathlib import Path

# A tmpfs that exists only in the lab's mount namespace, so labs never meet and nothing needs removing.
LAB_DIR = Path("/run/trib-lab")

# What tells a process its place in a job. A new lab, and mpirun, must not inherit them.
IDENTITY = ("TRIB_JOB", "TRIB_RANK", "TRIB_SIZE")


class LabError(Exception):
    """Something failed. The message names the thing, the cause and the way out."""

    status = 1


class UsageError(LabError):
    """The command line asks for something that cannot be."""

    status = 2


def say(message: str) -> None:
    """Prints a diagnostic, with control characters made harmless."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", message)
    sys.stderr.write(f"trib-lab: {text}\n")
    sys.stderr.flush()


def shell_status(returncode: int) -> int:
    """Turns subprocess's negative signal numbers into the status that a shell would give."""
    return returncode if returncode >= 0 else 128 - returncode
