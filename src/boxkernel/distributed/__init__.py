"""Dask arrays and data frames. Dask is an optional extra, which only the modules in here import."""

from typing import Any


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return type(X).__module__.split(".")[0] in ("dask", "dask_expr")


def computed(*values: Any) -> list[Any]:
    """The values, with any Dask collection among them brought into this process.

    They are computed together, since a merge or a shuffle gives its rows in a new order each time.
    """
    if not any(map(is_dask, values)):
        return list(values)
    import dask

    return list(dask.compute(*values, traverse=False))


def on_cluster(X: Any, *columns: Any) -> Any:
    """A Dask table as a ClusterTable, or None if the user has no client."""
    from boxkernel.distributed.cluster import current_client
    from boxkernel.distributed.tables import ClusterTable

    client = current_client()
    return None if client is None else ClusterTable.of(client, X, *columns)
