"""Other ways to preprocess, each set up as well as its interface allows.

A peer yields variants: calls that return a job's whole tensor, or a list of its items. It yields
none if it lacks the job's kind of filter. The fastest variant stands for the peer.
"""

from collections.abc import Callable, Iterator
from typing import Any

Variants = Iterator[Callable[[], Any]]
