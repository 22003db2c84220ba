import pytest

from tests.sdk.opfuse.helpers import install_stand_in


@pytest.fixture
def stand_in(tmp_path):
    return install_stand_in(tmp_path / "a b; $(c)" / "OpFuse")
