import sys

import numpy as np
import psutil
import pytest

from boxkernel.runtime import memory

LAYOUTS = {
    "0::/pod/job": ("", "memory.max", "memory.current", "inactive_file", "max"),
    "0::/pod/job/": ("", "memory.high", "memory.current", "inactive_file", "max"),
    "4:memory:/pod/job": (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
        str(2**63 - 4096),
    ),
}


@pytest.mark.parametrize("line", LAYOUTS)
def test_the_default_is_a_share_of_what_the_container_has_left(line, tmp_path, monkeypatch):
    controller, limit, usage, cache, unlimited = LAYOUTS[line]
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"9:cpu:/other\n{line}\n")
    pod = tmp_path / "sys/fs/cgroup" / controller / "pod"
    (pod / "job").mkdir(parents=True)
    (pod / "job" / limit).write_text(unlimited)
    (pod / limit).write_text("9000000\n")
    (pod / usage).write_text("5000000\n")
    recent = cache.replace("inactive", "active")
    (pod / "memory.stat").write_text(f"anon 4000000\n{cache} 100000\n{recent} 900000\n")
    groups = memory._limited_groups(tmp_path)
    monkeypatch.setattr(memory, "_limited_groups", lambda: groups)
    assert memory.Budget.of(None).allowed == 3_000_000
    assert memory.Budget.of("1GB").allowed == 5_000_000
    assert memory.Budget.of("1MB").allowed == 1_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="These limits are read on Linux alone.")
@pytest.mark.parametrize(("kind", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_limits_of_the_process_are_seen(kind, usage, monkeypatch):
    resource = pytest.importorskip("resource")
    limits = {getattr(resource, kind): getattr(psutil.Process().memory_info(), usage) + 10**8}
    monkeypatch.setattr(resource, "getrlimit", lambda k: (limits.get(k, resource.RLIM_INFINITY), 0))
    assert memory.available_memory() == pytest.approx(10**8, rel=0.1)


@pytest.mark.parametrize(
    ("size", "count"), [("2GB", 2 * 10**9), ("1.5 mb", 1_500_000), ("512MiB", 2**29), (1e3, 1000)]
)
def test_sizes(size, count):
    assert memory.parse_size(size) == count


@pytest.mark.parametrize("size", ["lots", "-1GB", "", 0, True, np.inf, np.nan])
def test_what_is_not_a_size_is_refused(size):
    with pytest.raises(ValueError, match="memory_limit must be"):
        memory.parse_size(size)


def test_the_need_that_is_named_is_never_less_than_the_true_one():
    for count in [999, 1001, 999_499, 999_999, *np.geomspace(1, 1e14, 500).astype(int)]:
        assert count <= memory.parse_size(memory.describe_need(count)) <= 1.011 * count
