"""Upgrade a project file of an older format, in one transaction."""

from csframe.projects import keys
from csframe.projects.store import FORMAT_VERSION, TABLES, Store, default_settings
from csframe.utils.errors import InputError

# Format 2 kept no list of removed labelers. They are those who used a page and now have no link.
_REMOVED = """SELECT DISTINCT labeler FROM log WHERE expires IS NOT NULL AND labeler != 'owner'
AND labeler NOT IN (SELECT labeler FROM links) ORDER BY labeler"""


def migrate(store: Store) -> None:
    """Bring the file to the current format. On any error it is left as it was."""
    with store.transaction():
        version = store.version  # read under the lock, since another process may have upgraded it
        try:
            if version == 1:
                from csframe.projects import version1  # slow to import, as it encodes the rows

                version1.upgrade(store)
            elif version == 2:
                _from_version_2(store)
        except (KeyError, TypeError) as error:
            raise InputError(f"{store.path} is damaged, and was left as it is ({error})") from None


def _from_version_2(store: Store) -> None:
    store.run("ALTER TABLE log ADD COLUMN confidence REAL")
    for table in ("flags", "renewals"):
        store.run(f"CREATE TABLE {table} {TABLES[table]}")
    removed = [name for (name,) in store.run(_REMOVED)]
    class_keys = keys.assign(store.settings()["classes"])
    store.set(default_settings() | {"keys": class_keys, "removed": removed})
    store.run(f"PRAGMA user_version = {FORMAT_VERSION}")
