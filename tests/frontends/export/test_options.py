import pytest

from fusegen.errors import SourceError
from fusegen.frontends.export import ExportOptions, export
from tests.frontends.export.configs import EXAMPLES, config


@pytest.mark.parametrize(
    ("name", "key", "size"),
    [
        ("mmdet", "size", [1344, 800]),
        ("mmdet-v1", "size", [800, 1344]),
        ("mmyolo", "scale", [640, 640]),
        ("mmseg", "size", [512, 512]),
        ("mmrotate", "size", [1024, 1024]),
        ("mmpose", "image_size", [192, 256]),
    ],
)
def test_static_takes_the_usual_shape_of_the_task(name, key, size):
    assert export(EXAMPLES[name], ExportOptions(static=True))[1][key] == size


def test_a_given_shape_wins_over_the_usual_one():
    assert export(EXAMPLES["mmdet"], ExportOptions((8, 4), static=True))[1]["size"] == [8, 4]


@pytest.mark.parametrize(
    ("values", "shape", "rknn"),
    [
        ({"onnx_config": {"input_shape": [8, 4]}}, (8, 4), False),
        ({"onnx_config": {"input_shape": [8, 4]}, "ir_config": {"type": "x"}}, None, False),
        ({"ir_config": {"input_shape": None}, "backend_config": {"type": "rknn"}}, None, True),
    ],
)
def test_a_deploy_config_gives_the_shape_and_the_backend(values, shape, rknn):
    options = ExportOptions().deployed_with(config(**values))
    assert (options.input_shape, options.rknn) == (shape, rknn)
    given = ExportOptions((2, 1)).deployed_with(config(**values))
    assert given.input_shape == (2, 1)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (EXAMPLES["mmdet"].values, "not an MMDeploy deploy config"),
        ({"onnx_config": [1]}, "must be a dict"),
        *(
            ({"onnx_config": {"input_shape": s}}, "width, height")
            for s in (8, [8], [8, 0], [8, "8"])
        ),
    ],
)
def test_bad_deploy_configs(values, message):
    with pytest.raises(SourceError, match=f"net.py: .*{message}"):
        ExportOptions().deployed_with(config(**values))
