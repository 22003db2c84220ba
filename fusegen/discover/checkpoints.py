"""Read the config that a training checkpoint carries.

A checkpoint is a download, so none of it runs. Its pickle is only scanned for strings, its config
text is only parsed, and its weights are never read.
"""

import ast
import io
import mmap
import shlex
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fusegen.discover import files, limits
from fusegen.errors import SourceError

SUFFIXES = (".pth", ".pt", ".ckpt", ".pth.tar")

# Where mmengine keeps the config's text, and where mmcv 1.x did.
_PLACES = ("meta", "cfg"), ("meta", "config"), ("message_hub", "runtime_info", "cfg")
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_REMEDY = "download it again, or name the model's config"
_MARK = object()
# A dumped config spells these floats as bare names.
_FLOATS = {"inf": float("inf"), "nan": float("nan")}


def is_checkpoint(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_values(path: Path) -> dict[str, Any]:
    """Return the values of the checkpoint's config."""
    try:
        with _pickle_in(path) as stream:
            content = _scan(stream)
            if content == _LEGACY_MAGIC:  # Before torch 1.6: a version and system facts come first.
                content = [_scan(stream) for _ in range(3)][-1]
    except OSError as error:
        raise SourceError(f"cannot read the checkpoint: {error.strerror or error}") from None
    except (ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise SourceError(f"this is no PyTorch checkpoint, or is truncated; {_REMEDY}") from None
    for keys in _PLACES:
        text = content
        for key in keys:
            text = text.get(key) if isinstance(text, dict) else None
        if isinstance(text, str) and text.strip():
            return parse_config(text)
    if isinstance(content, dict) and "train_args" in content:
        raise SourceError(
            f"this is a checkpoint of Ultralytics; run `yolo export model={shlex.quote(str(path))} "
            "format=onnx`, and name the .onnx file that it writes"
        )
    raise SourceError("this checkpoint holds weights but no config; name the model's config")


@contextmanager
def _pickle_in(path: Path) -> Iterator[Any]:
    if not files.is_file(path):  # Opening a named pipe would wait for ever.
        raise SourceError("this is not a regular file")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            # Unlike a file, a map allocates nothing for a length that the pickle only claims.
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
                yield view
            return
        with zipfile.ZipFile(file) as archive:
            member = {Path(each.filename).name: each for each in archive.infolist()}["data.pkl"]
            # torch reads no other method, and LZMA allocates whatever its header asks for.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            if member.file_size > limits.PICKLE_BYTES:
                raise SourceError(
                    f"its pickle is over the limit of {limits.PICKLE_BYTES >> 20} MiB"
                )
            if member.CRC == 0:  # torch may be told to compute none.
                del member.CRC
            with archive.open(member) as stream:
                yield io.BytesIO(stream.read(member.file_size))


def _scan(stream: Any) -> Any:
    """Return a pickle's strings, numbers and dicts. Any other object is left as an empty dict."""
    import pickletools  # It builds its tables on import.

    stack: list[Any] = []
    memo: dict[int, Any] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        if count > limits.PICKLE_OPCODES:
            raise SourceError(f"its pickle is over the limit of {limits.PICKLE_OPCODES:,} opcodes")
        name, operands = opcode.name, []
        if name.endswith("PUT") or name == "MEMOIZE":
            memo[len(memo) if argument is None else int(argument)] = stack[-1]
            continue
        taken = opcode.stack_before
        if pickletools.markobject in taken:
            while (item := stack.pop()) is not _MARK:
                operands.append(item)
            taken = taken[: taken.index(pickletools.markobject)]
        operands += [stack.pop() for _ in taken]
        operands.reverse()

        if name == "STOP":
            return operands[0]
        if name == "MARK":
            stack.append(_MARK)
        elif name.endswith("GET"):
            stack.append(memo[int(argument or 0)])
        elif name in ("DICT", "SETITEM", "SETITEMS"):
            target = {} if name == "DICT" else operands.pop(0)
            if isinstance(target, dict):
                pairs = zip(operands[::2], operands[1::2], strict=True)
                target.update((key, value) for key, value in pairs if isinstance(key, str))
            stack.append(target)
        elif name in ("BUILD", "DUP"):
            stack += operands[:1] * len(opcode.stack_after)
        else:
            stack += [{} if argument is None else argument for _ in opcode.stack_after]
    raise EOFError


def parse_config(text: str) -> dict[str, Any]:
    """Return the values of a dumped config: assignments of literals, names and `dict(...)`."""
    if len(text) > limits.FILE_BYTES:
        raise SourceError(f"its config is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    values: dict[str, Any] = {}
    copies = 0

    def refuse(node: Any) -> SourceError:
        return SourceError(
            f"line {node.lineno} of its config is code, which is never run from a checkpoint: "
            f"{text.splitlines()[node.lineno - 1].strip()[:80]}; name the model's config"
        )

    def mapping(node: ast.expr) -> dict[Any, Any]:
        nonlocal copies
        value = evaluate(node)
        if not isinstance(value, dict):
            raise refuse(node)
        if (copies := copies + len(value)) > limits.CONFIG_VALUES:
            raise SourceError(f"it holds more than the limit of {limits.CONFIG_VALUES:,} values")
        return value

    def merged(pairs: Any) -> dict[Any, Any]:
        """A pair with no key is `**value`."""
        result: dict[Any, Any] = {}
        for key, value in pairs:
            result.update(mapping(value) if key is None else {key: evaluate(value)})
        return result

    def key_of(node: ast.expr | None) -> str | None:
        key = node and evaluate(node)
        if isinstance(key, list | dict):
            raise refuse(node)
        return None if node is None else str(key)

    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name in values or name in _FLOATS:
                return values.get(name, _FLOATS.get(name))
            case ast.UnaryOp(ast.USub(), operand) if type(n := evaluate(operand)) in (int, float):
                return -n
            case ast.Constant(value):
                repr(value)  # A ValueError here, for a number too long for any later message.
                return value
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return list(map(evaluate, items))
            case ast.Dict(keys, items):
                return merged(zip(map(key_of, keys), items, strict=True))
            case ast.Call(ast.Name("dict"), items, keywords):
                return merged([*((None, i) for i in items), *((k.arg, k.value) for k in keywords)])
        raise refuse(node)

    try:
        for statement in ast.parse(text).body:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    values[name] = evaluate(value)
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    raise refuse(statement)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise SourceError(
            f"its config cannot be parsed ({error}); name the model's config"
        ) from None
    return values
