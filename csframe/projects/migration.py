"""Upgrade a project file of an older format, in one transaction."""

from csframe.projects.store import Store


def migrate(store: Store) -> None:
    """Bring the file to the current format. On any error it is left as it was."""
    with store.transaction():
        if store.version == 1:  # read under the lock, since another process may have upgraded it
            from csframe.projects import version1  # slow to import, as it encodes the rows

            version1.upgrade(store)
