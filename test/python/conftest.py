"""A switch on loopback for each worker, and ranks as threads, which works only if waits release the GIL."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

import trib
from harness import background


@pytest.fixture(scope="session")
def switch():
    limit = ["--program", "ratelimit rate=3 period=86400"]
    with background(["tribd", "--local", *limit, "--", "sh", "-c", "echo $TRIB_SWITCH; exec cat"]) as process:
        yield process.stdout.readline().strip()
        process.communicate("", 30)


@pytest.fixture
def client(switch):
    with trib.Client(switch) as client:
        yield client


@pytest.fixture
def unique():
    return secrets.token_hex(8)


@pytest.fixture
def together(switch):
    """together(size, function) calls function(client, place) for each rank. `place` is join()'s keywords."""

    def run(size, function):
        job = secrets.token_hex(8)

        def be(rank):
            with trib.Client(switch) as client:
                return function(client, {"job": job, "rank": rank, "size": size, "join_timeout": 30})

        with ThreadPoolExecutor(size) as pool:
            return list(pool.map(be, range(size)))

    return run


@pytest.fixture
def pair(together, switch):
    """Two ranks of one group, for one thread to play both."""
    with trib.Client(switch) as first, trib.Client(switch) as second:
        groups = together(2, lambda _, place: [first, second][place["rank"]].join(**place))
        yield groups
        for group in groups:
            group.abort()


@pytest.fixture
def alone(client, unique):
    return client.join(job=unique, rank=0, size=1)
