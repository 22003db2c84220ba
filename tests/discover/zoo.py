"""Small zoos, written on the spot."""

import textwrap
from pathlib import Path

CASES = Path(__file__).parents[2] / "cases"

CLASSIFIER = """
default_scope = "mmpretrain"
data_preprocessor = dict(mean=[1, 2, 3], std=[4, 5, 6], to_rgb=True)
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="CenterCrop", crop_size=224),
    dict(type="PackInputs"),
]
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def metafile_text(names):
    return "Models:\n" + "".join(f"- Name: {n}\n  Config: configs/{n}.py\n" for n in names)


def codebase(root, **configs):
    """Write a codebase with one model for each config, and return its folder."""
    for name, text in configs.items():
        write(root / "configs" / f"{name}.py", text)
    write(root / "configs" / "metafile.yml", metafile_text(configs))
    return root


def counting(log):
    """Return a line of config that adds a byte to `log` each time it is run."""
    return f"with open({str(log)!r}, 'a') as log: log.write('x')\n"
