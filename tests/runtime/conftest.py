import pytest

import fusegen
from tests.runtime.helpers import POSE, small


@pytest.fixture
def kernel():
    return fusegen.Kernel(small())


@pytest.fixture
def pose():
    return fusegen.load(POSE)
