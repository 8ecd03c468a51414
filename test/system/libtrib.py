"""trib.h through ctypes, written out again so that a change of the ABI breaks a test."""

import ctypes as c
import functools
import re
from concurrent.futures import ThreadPoolExecutor

from jobs import Status

from harness import BUILD, run

PATH = BUILD / "client/lib/libtrib.so"
I32, I64, F32, F64 = range(1, 5)
SUM, MIN, MAX = range(1, 4)


class ClientOptions(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("switch_address", c.c_char_p),
        ("tenant", c.c_char_p),
        ("timeout_ms", c.c_uint32),
    )


class GroupOptions(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("name", c.c_char_p),
        ("job", c.c_char_p),
        ("rank", c.c_int),
        ("size", c.c_int),
        ("join_timeout_ms", c.c_uint32),
    )


class GroupInfo(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("epoch", c.c_uint32),
        ("lanes", c.c_uint32),
        ("chunk_size", c.c_uint32),
    )


class ClientInfo(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("names", c.c_char * (128 + 24 + 24)),
        ("settings", c.c_uint32 * 8),
        ("datagrams_sent", c.c_uint64),
        ("datagrams_received", c.c_uint64),
        ("datagrams_resent", c.c_uint64),
    )


def interpreter_prefix():
    """What Python needs before it to load a library that was built with ASan."""
    asan = re.search(r"=> (\S*libasan\S*)", run(["ldd", PATH], status=None).stdout)
    return ["env", f"LD_PRELOAD={asan[1]}", "ASAN_OPTIONS=detect_leaks=0"] if asan else []


@functools.cache
def library():
    loaded = c.CDLL(str(PATH))
    loaded.trib_last_error.restype = c.c_char_p
    return loaded


def call(name, *arguments):
    """trib_NAME(...). A NumPy array is passed as its address."""
    passed = [c.c_void_p(each.ctypes.data) if hasattr(each, "ctypes") else each for each in arguments]
    return getattr(library(), f"trib_{name}")(*passed)


def last_error():
    return library().trib_last_error().decode()


def do(name, *arguments):
    status = call(name, *arguments)
    assert status == Status.OK, f"trib_{name}: {Status(status).name}: {last_error()}"


def make(name, *arguments):
    """Calls a function whose last argument receives a handle."""
    handle = c.c_void_p()
    do(name, *arguments, c.byref(handle))
    return handle


def connect(timeout_ms=0):
    return make("connect", c.byref(ClientOptions(c.sizeof(ClientOptions), None, None, timeout_ms)))


def client_info(client):
    info = ClientInfo(c.sizeof(ClientInfo))
    do("client_get_info", client, c.byref(info))
    return info


def group_info(group):
    info = GroupInfo(c.sizeof(GroupInfo))
    do("group_get_info", group, c.byref(info))
    return info


def group_options(name, rank, size):
    return GroupOptions(c.sizeof(GroupOptions), name.encode(), None, rank, size, 0)


def in_threads(function, items):
    """function(item) for all items at once."""
    items = list(items)
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(function, items))


def join(clients, name="world"):
    """A group with one rank on each of these clients."""

    def join_as(rank):
        return make("group_join", clients[rank], c.byref(group_options(name, rank, len(clients))))

    return in_threads(join_as, range(len(clients)))


def sum_of(values, output=None):
    """The arguments, after the group, of a sum of 64-bit integers. Without `output` it is in place."""
    return values, values if output is None else output, c.c_size_t(len(values)), I64, SUM
