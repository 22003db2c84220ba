"""Everything besides the source that decides a kernel: the one definition of those keywords."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from fusegen.discover.configs.reader import read_config
from fusegen.discover.entries import locate
from fusegen.discover.overrides import Overrides
from fusegen.errors import InputError, OptionError
from fusegen.frontends.export import ExportOptions
from fusegen.frontends.export.options import Frontend
from fusegen.frontends.settings import is_integer

if TYPE_CHECKING:
    from typing_extensions import Unpack

Match: TypeAlias = Literal["eval", "sdk"]


class ConfigKeywords(TypedDict, total=False):
    """How a config is read and exported. `load`, `build` and `extract` take these."""

    cfg_options: Mapping[str, Any] | None
    """Changes to the model's settings, by dotted key, as for `Config.merge_from_dict`."""
    aliases: Mapping[str, str | None] | None
    """For a custom type, the stock type that it equals, or None if it leaves the image alone."""
    input_shape: Sequence[int] | None
    """(width, height) of a static engine's input."""
    static: bool
    """Without `input_shape`, take MMDeploy's usual static shape for the model's task."""
    deploy_cfg: str | PathLike[str] | None
    """The MMDeploy deploy config that the model is exported with."""
    frontend: Frontend
    """With match="sdk", "mmdeploy" takes the pipeline from an installed MMDeploy."""


class Keywords(ConfigKeywords, total=False):
    """What `load` and `build` take."""

    dtype: str | None
    """Of the result: "float32", "float16", "bfloat16", "int8" or "uint8". `scale` and `zero_point`
    quantise the last two; "uint8" without a scale gives the pixels before normalisation."""
    layout: str | None
    """Of the result: "NCHW" or "NHWC"."""
    scale: float | None
    zero_point: int
    backend: str | None
    """For transformers, "torchvision" (the default) or "pillow". For torchvision's transforms,
    whether to match them on a uint8 tensor or on a Pillow image."""
    modality: Literal["image", "video"] | None
    """For transformers: which processor to take, where a model has both. The default is "image"."""
    test_size: bool
    """For timm: take the model's test size and crop."""
    rect: bool | None
    """For Ultralytics: pad only to a multiple of the stride. Dynamic exports do by default."""
    voxel_output: str | None
    """For point clouds: "voxels", "mean" or "pillars"."""
    voxel_order: str | None
    """For point clouds: "zyx" or "xyz", the order of a cell's coordinates."""
    max_voxels: int | None
    """For point clouds: replaces the config's limit."""


# None stands for a keyword that was left out, and so do these values.
_DEFAULTS = {"static": False, "frontend": "builtin", "zero_point": 0, "test_size": False}


class Options:
    def __init__(self, match: str | None = None, **keywords: "Unpack[Keywords]") -> None:
        require_keywords(keywords, Keywords.__annotations__)
        given: Any = {
            name: value
            for name, value in keywords.items()
            if value is not None and not (name in _DEFAULTS and value == _DEFAULTS[name])
        }
        self.match = match
        self.given: Keywords = given
        """The keywords that differ from their defaults."""
        self.frontend = self.given.get("frontend", "builtin")
        require_choice("match", match or "eval", ("eval", "sdk"))
        require_choice("frontend", self.frontend, ("builtin", "mmdeploy"))
        require_choice("modality", given.get("modality", "image"), ("image", "video"))
        require_choice("backend", given.get("backend") or "pillow", ("torchvision", "pillow"))

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Options":
        """Pick the options out of a command's arguments."""
        names = arguments.keys() & Keywords.__annotations__
        return cls(arguments.get("match"), **{name: arguments[name] for name in names})

    def changed(self, **changes: Any) -> "Options":
        return Options.of({"match": self.match, **self.given, **changes})

    def refuse(self, takes: str, names: Iterable[str]) -> None:
        """Raise if one of these was given, which only other models use."""
        given = {*self.given, f"match={self.match!r}"}
        refuse_options(takes, {name: name in given for name in names})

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
        shape, static = self.input_shape, self.given.get("static", False)
        if (path := self.given.get("deploy_cfg")) is None:
            return ExportOptions(shape, static, frontend=self.frontend)
        return ExportOptions.from_deploy_config(
            read_config(locate(path)), input_shape=shape, static=static, frontend=self.frontend
        )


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
