"""Run tasks on a Dask cluster, sending their large shared input to each worker only once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker


class _Input(WorkerPlugin):  # type: ignore[misc]
    """Holds the shared input on a worker.

    It is a plugin because the scheduler gives those to every worker, even one that starts later.
    """

    def __init__(self, value: object) -> None:
        self.value = value


class Cluster:
    """A Dask client whose workers all hold `shared`, until `close` is called."""

    def __init__(self, client: Client, shared: object) -> None:
        self._client, self._name = client, f"csframe-{uuid.uuid4().hex}"
        client.register_plugin(_Input(shared), name=self._name)

    def map(self, function: Callable[[Any, Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """`function(shared, item)` for each item, in order."""
        # Pickled here, so that Dask does not mistake anything inside them for its own task keys.
        calls = [cloudpickle.dumps((function, item)) for item in items]
        futures = self._client.map(_run, calls, name=self._name, pure=False, key="csframe")
        return (future.result() for future in futures)

    def close(self) -> None:
        self._client.unregister_worker_plugin(self._name)


def _run(call: bytes, name: str) -> object:
    function, item = cloudpickle.loads(call)
    return function(get_worker().plugins[name].value, item)
