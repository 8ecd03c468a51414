"""The connection to a switch, from which all other handles come."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from ._arguments import RANK, U64, Pointer, Struct, integer, optional_text, setting_ms, text
from ._combine import Combine, Field
from ._errors import error_of
from ._group import Group
from ._handle import HOOK_INTERVAL_US, Handle
from ._libtrib import ffi, lib
from ._space import Space


@dataclass(frozen=True)
class ClientInfo:
    switch_name: str
    switch_address: str
    local_address: str
    mtu: int
    round_trip_us: int
    datagrams_sent: int
    datagrams_received: int
    datagrams_resent: int
    reconnections: int
    authenticated: bool
    encrypted: bool


def _path(what: str, path: str | os.PathLike[str] | None) -> bytes | None:
    return None if path is None else text(what, os.fsencode(path))


def _membership(
    name: str | None, job: str | None, rank: int | None, size: int | None, join_timeout: float | None
) -> Struct:
    return Struct(
        "trib_group_options",
        name=optional_text("the name", name),
        job=optional_text("the job", job),
        rank=-1 if rank is None else integer("the rank", rank, RANK),
        size=-1 if size is None else integer("the size", size, RANK),
        join_timeout_ms=setting_ms("the join timeout", join_timeout),
    )


def _connect(options: Struct, place: Pointer) -> int:
    """trib_connect() has no wait hook, so it gets a thread that Ctrl-C can leave behind."""
    outcome: Future[Pointer] = Future()

    def connect() -> None:
        client = ffi.new("trib_client **")
        status = lib.trib_connect(options.pointer, client)
        if not outcome.set_running_or_notify_cancel():
            lib.trib_disconnect(client[0])
        elif status:
            outcome.set_exception(error_of(status))
        else:
            outcome.set_result(client[0])

    thread = threading.Thread(target=connect, name="trib-connect", daemon=True)
    try:
        thread.start()
        place[0] = outcome.result()
    finally:
        outcome.cancel()
    thread.join()
    return int(lib.trib_client_set_wait_hook(place[0], lib.should_stop, ffi.NULL, HOOK_INTERVAL_US))


class Client(Handle):
    """A connection to a switch. What is None comes from the environment, the launcher or the client file.

    Times are in seconds throughout the package.
    """

    _kind = "client"

    def __init__(
        self,
        switch: str | None = None,
        *,
        tenant: str | None = None,
        timeout: float | None = None,
        interface: str | None = None,
        key_file: str | os.PathLike[str] | None = None,
        require_encryption: bool = False,
    ) -> None:
        super().__init__(None)
        options = Struct(
            "trib_client_options",
            switch_address=optional_text("the switch", switch),
            tenant=optional_text("the tenant", tenant),
            timeout_ms=setting_ms("the timeout", timeout),
            interface=optional_text("the interface", interface),
            key_file=_path("the key file", key_file),
            require_encryption=bool(require_encryption),
        )
        self._open(_connect, options)

    def info(self) -> ClientInfo:
        return self._info(lib.trib_client_get_info, ClientInfo)

    def join(
        self,
        name: str | None = None,
        *,
        job: str | None = None,
        rank: int | None = None,
        size: int | None = None,
        join_timeout: float | None = None,
        operators: Sequence[str] = (),
    ) -> Group:
        """Returns when every rank has joined the group, which is "world" unless named.

        `operators` are those of programs that its reductions may name. They are loaded into this process.
        """
        return Group(self, _membership(name, job, rank, size, join_timeout), operators)

    def combine(
        self,
        fields: Sequence[Field | str] = ("sum",),
        name: str | None = None,
        *,
        receivers: int | None = None,
        partial: bool = False,
        memory: int | None = None,
        spill_directory: str | os.PathLike[str] | None = None,
        job: str | None = None,
        rank: int | None = None,
        size: int | None = None,
        join_timeout: float | None = None,
    ) -> Combine:
        """Returns when every rank has joined the combine. All give the same fields and receivers.

        A field that is not built in is a program's operator, which is loaded into this process.
        """
        return Combine(
            self,
            _membership(name, job, rank, size, join_timeout),
            fields,
            receivers=None if receivers is None else integer("receivers", receivers, RANK[1:]),
            partial=bool(partial),
            memory=None if memory is None else integer("memory", memory, U64),
            spill_directory=_path("the spill directory", spill_directory),
        )

    def space(self, name: str = "default", *, lease: float | None = None, generation: int = 0) -> Space:
        """Opens sequences, topics, locks and keys. The keys of "volatile" are not durable."""
        options = Struct(
            "trib_space_options",
            name=text("the space's name", name),
            lease_ms=setting_ms("the lease", lease),
            generation=integer("the generation", generation, U64),
        )
        return Space(self, options)

    def _free(self, pointer: Pointer) -> int:
        return int(lib.trib_disconnect(pointer))
