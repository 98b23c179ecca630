"""Keep one large input on the workers of a Dask cluster."""

from typing import Any


def send(client: Any, value: Any) -> list[Any]:
    """A future of `value`, then others that keep a worker's copy in place for as long as they live.

    It is a task's result, not scattered, so the scheduler can make it again if its worker dies.
    Dask drops a copy that no task waits for, so one task for each worker waits and never runs.
    """
    parcel = client.submit(_Parcel(value), pure=False)
    holds = [parcel] * len(client.nthreads())
    return [parcel, *client.map(id, holds, pure=False, resources={"csframe-hold": 1})]


class _Parcel:
    """Carries a value to a Dask worker without Dask looking inside it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value
