"""wrap.py HEADER OUTPUT: has cffi write the C source of trib._libtrib, from trib.h itself."""

import re
import sys
from pathlib import Path

import cffi

EXTRAS = """
#define TRIB_FOREVER ...
#define TRIB_BY_HASH ...
void free(void *);
extern "Python" int should_stop(void *);
"""


def declarations(header: str) -> str:
    """cffi reads plain declarations, and macros that are decimal numbers."""
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.S).replace("\\\n", "")
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.S)
    header = re.sub(r"^#(?!define \w+ \d+ *$).*", "", header, flags=re.M)
    return header.replace("TRIB_API ", "")


def main(header: str, output: str) -> None:
    ffi = cffi.FFI()
    ffi.cdef(declarations(Path(header).read_text()) + EXTRAS)
    ffi.set_source("trib._libtrib", "#include <stdlib.h>\n#include <trib.h>")
    ffi.emit_c_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
