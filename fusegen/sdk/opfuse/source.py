"""Make OpFuse's source deterministic, and safe to wrap in a namespace."""

import re

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(<[^>\n]+>|"[^"\n]+").*\n', re.MULTILINE)
# C linkage ignores namespaces, and every tag's functions have the same names.
_C_LINKAGE = re.compile(r'extern\s+"C"\s*')
# OpFuse puts this hint on a loop in some runs and not in others.
_UNROLL = re.compile(r"^ *#pragma unroll\n", re.MULTILINE)

# A function begins with small arrays and the loops that fill them. OpFuse orders these by their
# addresses in its own memory, which vary. They affect each other only through arrays.
_STATEMENT = re.compile(
    r"^ {4}(?:\w+ \w+\[[0-9()* ]+\];\n|for \(uint64_t iter.*\{\n(?: {5}.*\n)* {4}\}\n)",
    re.MULTILINE,
)
_STATEMENTS = re.compile(f"(?:{_STATEMENT.pattern})+", re.MULTILINE)
_ARRAY = re.compile(r"(\w+)\[")


def system_headers(source: str) -> list[str]:
    """Return what the source includes in angle brackets, brackets and all."""
    return [name for name in _INCLUDE.findall(source) if name.startswith("<")]


def body(source: str) -> str:
    """Return the source without its includes and C linkage, and in one fixed order."""
    for unwanted in (_INCLUDE, _C_LINKAGE, _UNROLL):
        source = unwanted.sub("", source)
    return _STATEMENTS.sub(_in_order, source).strip()


def _in_order(run: re.Match[str]) -> str:
    """Sort statements by their text, but move none past another that uses one of its arrays."""
    pending = [(text, set(_ARRAY.findall(text))) for text in _STATEMENT.findall(run[0])]
    ordered = []
    while pending:
        text, index = min(
            (text, index)
            for index, (text, arrays) in enumerate(pending)
            if all(arrays.isdisjoint(earlier) for _, earlier in pending[:index])
        )
        ordered.append(text)
        del pending[index]
    return "".join(ordered)
