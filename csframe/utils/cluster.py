"""Run tasks on a Dask cluster, whose workers each get their one large input once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle
from distributed import WorkerPlugin, get_worker


class _Input(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to every worker, be it there now, started later or restarted."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Cluster:
    def __init__(self, client: Any, shared: Any) -> None:
        self._client, self._name = client, f"csframe-{uuid.uuid4().hex}"
        client.register_plugin(_Input(shared), name=self._name)

    def map(self, function: Callable[[Any, Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """`function(shared, item)` for each item, in order."""
        # As bytes, so that Dask does not look inside them for keys of its own.
        calls = [cloudpickle.dumps((function, item)) for item in items]
        futures = self._client.map(_run, calls, name=self._name, pure=False, key="csframe")
        return (future.result() for future in futures)

    def close(self) -> None:
        self._client.unregister_worker_plugin(self._name)


def _run(call: bytes, name: str) -> Any:
    function, item = cloudpickle.loads(call)
    return function(get_worker().plugins[name].value, item)
