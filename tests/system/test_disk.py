import errno
import os

import pytest

from lored.system import disk


def of(code):
    return OSError(code, os.strerror(code))


@pytest.mark.parametrize("error", [of(errno.ENOSPC), of(errno.EROFS), of(errno.EIO)])
def test_a_fault_of_the_disk_is_blamed_on_it(error):
    assert "disk" in disk.explain(error)


@pytest.mark.parametrize("error", [TimeoutError(), of(errno.EPIPE), OSError("it was damaged, and starts afresh")])
def test_another_fault_is_not_and_is_still_named(error):
    assert not disk.is_disk_fault(error)
    assert "disk" not in disk.explain(error)
    assert disk.explain(error)
