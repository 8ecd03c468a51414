# What cffi makes of trib.h.
from typing import Any

ffi: Any
lib: Any
