"""The store on Redis, reached directly or through Sentinel."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from ..market.errors import InputError
from .errors import StoreDownError
from .store import STAGED_SECONDS, Change

REPLICATION_WAIT_MS = 1000
SENTINEL_PORT = 26379
URL_FORMS = "redis://, rediss://, unix:// or redis+sentinel://HOST:PORT,HOST:PORT/NAME"

# Every check comes before the first write, as a script has no rollback. A repeat finds its own token.
# KEYS: the token, then the staged, put and deleted keys. ARGV: both tokens, two counts, the put values.
COMMIT = """
local token = redis.call('GET', KEYS[1]) or ''
if token == ARGV[2] then return 1 end
if token ~= ARGV[1] then return 0 end
local staged, puts = tonumber(ARGV[3]), tonumber(ARGV[4])
for i = 1, staged do
    if redis.call('EXISTS', KEYS[1 + i]) == 0 then return 0 end
end
redis.call('SET', KEYS[1], ARGV[2])
for i = 1, staged do redis.call('PERSIST', KEYS[1 + i]) end
for i = 1, puts do redis.call('SET', KEYS[1 + staged + i], ARGV[4 + i]) end
for i = 2 + staged + puts, #KEYS do redis.call('UNLINK', KEYS[i]) end
return 1
"""

log = logging.getLogger(__name__)


class RedisStore:
    def __init__(self, url: str, prefix: str) -> None:
        self._prefix = f"{{{prefix}}}:"  # the braces keep `a` and `a:b` apart
        self._replicated = "+sentinel" in url.partition(":")[0]
        try:
            self._redis: Any = _through_sentinel(url) if self._replicated else _direct(url)
            self._redis.connection_pool.make_connection()  # refuses an unknown option now, not at first use
        except (ValueError, TypeError, redis.RedisError):
            raise InputError(
                f"the Redis address or one of its options is not valid: use {URL_FORMS}"
            ) from None

    def token(self) -> str:
        return (self.read("token") or b"").decode()

    def read(self, key: str) -> bytes | None:
        with _reaching_redis():
            return self._redis.get(self._prefix + key)

    def stage(self, key: str, value: memoryview) -> None:
        with _reaching_redis():
            # NX: a delayed repeat must not put an expiry on a value that has since been committed.
            self._redis.set(self._prefix + key, value.cast("B"), ex=STAGED_SECONDS, nx=True)

    def commit(self, change: Change) -> bool:
        keys = [self._prefix + key for key in ("token", *change.staged, *change.puts, *change.deletes)]
        arguments = change.expected, change.token, len(change.staged), len(change.puts), *change.puts.values()
        with _reaching_redis():
            if not self._replicated:
                return bool(self._redis.eval(COMMIT, len(keys), *keys, *arguments))
            replicas = self._redis.info("replication")["connected_slaves"]
            # WAIT covers the writes of its own connection, which a pipeline keeps.
            commands = self._redis.pipeline(transaction=False).eval(COMMIT, len(keys), *keys, *arguments)
            committed, copies = commands.wait(replicas, REPLICATION_WAIT_MS).execute()
        if committed and copies < replicas:
            log.warning("A Redis replica is behind, so a failover now could lose this change")
        return bool(committed)

    def check(self) -> list[str]:
        with _reaching_redis():
            try:
                info = self._redis.info()
            except (redis.AuthenticationError, redis.ResponseError) as error:
                raise InputError(f"Redis refused the connection: {error}") from None
            if info.get("maxmemory") and info["maxmemory_policy"].startswith("allkeys"):
                raise InputError("Redis may evict stored bars: set its maxmemory-policy to noeviction")
            if not info.get("aof_enabled"):
                return ["Redis has appendonly off: its crash loses every bar since its last snapshot"]
            try:
                syncing = self._redis.config_get("appendfsync")["appendfsync"]
            except redis.ResponseError:
                return ["Redis does not show its appendfsync setting: make sure that it is `always`"]
        if syncing != "always":
            return [f"Redis has appendfsync {syncing}: its crash can lose the last acknowledged bars"]
        return []

    def close(self) -> None:
        self._redis.close()


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except MasterNotFoundError:  # its message spells out the connections
        raise StoreDownError("Redis is unavailable: no Sentinel names a working master") from None
    except (redis.RedisError, OSError) as error:
        raise StoreDownError(f"Redis is unavailable: {error}") from None


def _connection_options() -> dict[str, Any]:
    # One more try replaces a connection that went stale. Every command here is safe to repeat.
    retry = Retry(NoBackoff(), 1, (redis.ConnectionError,))
    return {"socket_timeout": 5, "socket_connect_timeout": 2, "retry": retry, "protocol": 2}


def _direct(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, **_connection_options())


def _through_sentinel(url: str) -> redis.Redis:
    """`redis[s]+sentinel://[user:password@]host:port,.../name[/db][?sentinel_password=...&ssl_...]`"""
    parts = urlsplit(url)
    credentials, _, hosts = parts.netloc.rpartition("@")
    name, _, database = parts.path.strip("/").partition("/")
    if not name:
        raise ValueError
    options = _connection_options() | parse_url(f"redis://{credentials}@master/{database}?{parts.query}")
    options["ssl"] = parts.scheme.startswith("rediss")
    del options["host"]
    login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinels = [(address.hostname or "localhost", address.port or SENTINEL_PORT) for address in addresses]
    for_sentinels = options | login | {"db": 0, "socket_timeout": 1}
    return redis.Sentinel(sentinels, sentinel_kwargs=for_sentinels).master_for(name, **options)
