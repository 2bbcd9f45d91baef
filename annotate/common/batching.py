"""Splitting of long iterables into batches that fit one query or one short transaction."""

from collections.abc import Iterable, Iterator
from itertools import batched


def split_into_batches[T](items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    return map(list, batched(items, size, strict=False))
