"""The keys of a lab's tenants and of its fabric."""

import secrets
from pathlib import Path

from .common import LAB_DIR
from .options import Options

FOLDER = LAB_DIR / "keys"
FABRIC = LAB_DIR / "fabric.key"


def tenants(options: Options) -> list[str]:
    return options.tenant or (["default"] if options.encrypt else [])


def of_tenant(name: str) -> Path:
    return FOLDER / f"{name}.key"


def make(options: Options) -> str:
    """Returns the value of TRIB_KEY_FILE, which serves whichever tenant a client names."""
    if not tenants(options):
        return "none"
    FOLDER.mkdir()
    for path in [FABRIC, *(of_tenant(text.split(":")[0]) for text in tenants(options))]:
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32) + "\n")
    return str(FOLDER)
