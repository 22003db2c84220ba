"""mmengine, whose values ours must equal."""

import json

from tests.prerequisites import require_module


def config_class():
    return require_module("mmengine").Config


def by_mmengine(path):
    config = config_class().fromfile(path, import_custom_modules=False)
    return json.loads(json.dumps(config.to_dict()))
