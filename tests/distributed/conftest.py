import pytest


@pytest.fixture(scope="module")
def cluster():
    """Two processes on loopback. They are slow to start, so a module's tests share them."""
    distributed = pytest.importorskip("distributed")
    # A worker would go on calling one that a test has killed for half a minute.
    patience = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "3s"})
    with (
        patience,
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit="2GB",
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2)
        yield client
