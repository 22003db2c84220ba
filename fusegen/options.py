"""Everything besides the source that decides a kernel: the one definition of those keywords."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    TypeAlias,
    TypedDict,
    get_args,
    get_origin,
)

from fusegen.discover.configs.reader import read_config
from fusegen.discover.entries import locate
from fusegen.discover.overrides import Overrides
from fusegen.errors import InputError, OptionError
from fusegen.frontends.export import ExportOptions
from fusegen.frontends.export.options import Frontend
from fusegen.frontends.settings import is_integer

if TYPE_CHECKING:
    from typing_extensions import Unpack

StrPath = str | PathLike[str]
Match: TypeAlias = Literal["eval", "sdk"]


class ConfigKeywords(TypedDict, total=False):
    """How a config is read and exported. `load`, `build` and `extract` take these."""

    cfg_options: Annotated[Mapping[str, Any] | None, "Change the config, as mmengine's tools do."]
    aliases: Annotated[
        Mapping[str, str | None] | None,
        "The stock type that a custom one equals. With none, that step leaves the image alone.",
    ]
    deploy_cfg: Annotated[StrPath | None, "The MMDeploy deploy config of the export."]
    input_shape: Annotated[Sequence[int] | None, "The width and height of a static engine's input."]
    static: Annotated[bool, "Take each task's usual static shape."]
    frontend: Annotated[
        Frontend, "Derive pipelines by fusegen's rules, or by an installed MMDeploy."
    ]


class Keywords(ConfigKeywords, total=False):
    """What `load` and `build` take. Each is also a flag of the commands, with this help."""

    dtype: Annotated[str | None, "The output's type. uint8 with no scale is not normalised."]
    layout: Annotated[str | None, "The output's layout."]
    scale: Annotated[float | None, "Quantise int8 or uint8 output with this scale."]
    zero_point: Annotated[int, "The zero point for that scale."]
    backend: Annotated[
        Literal["torchvision", "pillow"] | None,
        "For transformers: which backend to equal. For torchvision: on a tensor or a Pillow image.",
    ]
    modality: Annotated[Literal["image", "video"] | None, "For transformers: which processor."]
    test_size: Annotated[bool, "For timm: take the test size and crop."]
    rect: Annotated[bool | None, "For Ultralytics: pad only to a multiple of the stride."]
    voxel_output: Annotated[str | None, "For point clouds: the points, their mean, or pillars."]
    voxel_order: Annotated[str | None, "For point clouds: the order of a cell's coordinates."]
    max_voxels: Annotated[
        int | None, "For point clouds: the most voxels, in place of the config's."
    ]


# None stands for a keyword that was left out, and so do these values.
DEFAULTS = {"static": False, "frontend": "builtin", "zero_point": 0, "test_size": False}
_ANY_MODEL = "cfg_options", "aliases", "dtype", "match='eval'"
_ANY_IMAGE = *_ANY_MODEL, "layout", "scale", "zero_point"
# What each kind of model takes. A library's kind is its name.
_TAKEN_BY = {
    "point cloud": (*_ANY_MODEL, "voxel_output", "voxel_order", "max_voxels"),
    "OpenMMLab": (*_ANY_IMAGE, *ConfigKeywords.__annotations__, "match='sdk'"),
    "transformers": (*_ANY_IMAGE, "backend", "modality"),
    "torchvision": (*_ANY_IMAGE, "backend"),
    "timm": (*_ANY_IMAGE, "input_shape", "test_size"),
    "Ultralytics": (*_ANY_IMAGE, "input_shape", "rect"),
}


def choices_of(keyword: str) -> tuple[str, ...]:
    """Return the values that a keyword's type lists, if it does."""
    kind = get_args(Keywords.__annotations__[keyword])[0]
    return next((get_args(t) for t in (kind, *get_args(kind)) if get_origin(t) is Literal), ())


class Options:
    def __init__(self, match: str | None = None, **keywords: "Unpack[Keywords]") -> None:
        require_keywords(keywords, Keywords.__annotations__)
        given: Any = {
            name: value
            for name, value in keywords.items()
            if value is not None and not (name in DEFAULTS and value == DEFAULTS[name])
        }
        self.match = match
        self.given: Keywords = given
        """The keywords that differ from their defaults."""
        require_choice("match", match or "eval", get_args(Match))
        for name, value in given.items():
            if choices := choices_of(name):
                require_choice(name, value, choices)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Options":
        """Pick the options out of a command's arguments."""
        names = arguments.keys() & Keywords.__annotations__
        return cls(arguments.get("match"), **{name: arguments[name] for name in names})

    def changed(self, **changes: Any) -> "Options":
        return Options.of({"match": self.match, **self.given, **changes})

    def require_taken_by(self, kind: str) -> None:
        given = [*[f"match={self.match!r}"] * bool(self.match), *self.given]
        takes = "a point cloud" if kind == "point cloud" else f"images as {kind} prepares them"
        refuse_options(takes, {name: name not in _TAKEN_BY[kind] for name in given})

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides.of(self.given.get("cfg_options"), self.given.get("aliases"))

    @cached_property
    def input_shape(self) -> tuple[int, int] | None:
        match shape := self.given.get("input_shape"):
            case None:
                return None
            case (width, height) if is_integer(width) and is_integer(height) and min(shape) > 0:
                return width, height
        raise InputError(f"input_shape must be (width, height) in pixels, not {shape!r}")

    @cached_property
    def export(self) -> ExportOptions:
        """How MMDeploy exports a config. The deploy config is read once for all models."""
        static, frontend = self.given.get("static", False), self.given.get("frontend", "builtin")
        options = ExportOptions(self.input_shape, static, frontend)
        if (path := self.given.get("deploy_cfg")) is None:
            return options
        return options.deployed_with(read_config(locate(path)))


def require_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")


def refuse_options(takes: str, given: Mapping[str, bool]) -> None:
    """Raise OptionError for the options that were given, though only other models use them."""
    if names := [f"`{name}`" for name in given if given[name]]:
        raise OptionError(f"this model takes {takes}, for which there is no {' or '.join(names)}")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
