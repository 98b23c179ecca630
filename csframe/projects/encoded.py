"""Save and load a project's encoded features, so that its text is encoded only once."""

import json

from csframe.active.pool import Pool
from csframe.active.settings import LabelingSettings
from csframe.costs.matrix import CostMatrix
from csframe.io.storage.codec import Reader, Unavailable, Writer
from csframe.projects import keys
from csframe.projects.store import ProjectSettings, Store
from csframe.utils.aliases import NumbersLike
from csframe.utils.errors import InputError

_MANIFEST = "manifest.json"
_CHUNK_BYTES = 2**22


def save(store: Store, pool: Pool, matrix: CostMatrix) -> None:
    """Replace the pool and the costs, inside a transaction."""
    writer = Writer()
    manifest = json.dumps(writer.encode([pool, matrix])).encode()
    store.run("DELETE FROM pool")
    for name, blob in {_MANIFEST: manifest, **writer.blobs}.items():
        pieces = (
            (name, at, blob[at : at + _CHUNK_BYTES]) for at in range(0, len(blob), _CHUNK_BYTES)
        )
        store.run_each("INSERT INTO pool VALUES (?, ?, ?)", pieces)
    kinds, classes = pool.schema.kinds, list(matrix.labels or ())
    class_keys = keys.assign(classes, store.settings().get("keys"))
    store.set(
        {"pool": store.revision() + 1, "kinds": kinds, "classes": classes, "keys": class_keys}
    )


def load(store: Store) -> tuple[Pool, CostMatrix, int]:
    """Return the pool, the cost matrix and their version number.

    It reads one chunk at a time, outside a transaction, so that no writer waits long.
    """
    current = "SELECT value FROM settings WHERE name = 'pool'"
    version, blobs = None, dict[str, bytearray]()
    while version != (version := store.one(current)):  # again, if it was replaced meanwhile
        blobs = {}
        for name, start in store.run("SELECT name, start FROM pool ORDER BY name, start"):
            piece = store.one("SELECT content FROM pool WHERE name = ? AND start = ?", name, start)
            blobs.setdefault(name, bytearray()).extend(piece or b"")
    try:
        reader = Reader(lambda name: blobs.get(name, bytearray()), None)
        pool, matrix = reader.decode(json.loads(blobs[_MANIFEST]))
    except Unavailable as error:
        raise InputError(f"cannot open {store.path}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{store.path} is damaged: its pool cannot be read ({error})") from None
    return pool, matrix, int(version)


def learner_settings(
    settings: ProjectSettings, matrix: CostMatrix, prices: NumbersLike
) -> LabelingSettings:
    """Translate a project's settings into those of a labeling run."""
    return LabelingSettings(
        cost_matrix=matrix,
        labeling_cost=prices,
        labeler_prices=settings["prices"],
        trusted=settings["trusted"],
        ensemble=True,
        budget=settings["budget"],
        horizon=settings["horizon"],
        encoder=settings["encoder"],
        random_state=settings["seed"],
    )
