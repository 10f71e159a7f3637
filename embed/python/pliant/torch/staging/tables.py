"""What a dict or a set becomes once it gets a key that is known only at run time. It is rewritten like the program."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from pliant.torch.staging.refusals import Refusal

_MODULUS = 1_000_003


def _hash(key: Any) -> int:
    if isinstance(key, tuple):
        total = 0
        for part in key:
            total = (total * 1021 + _hash(part)) % _MODULUS
        return total
    if isinstance(key, float):
        return int(key) % _MODULUS if abs(key) < 1e15 else 0
    return key % _MODULUS if isinstance(key, int) else 0


class Keys:
    """A hash table with chains, over the keys in the order that they came in."""

    def __init__(self, keys: list[Any]) -> None:
        self.in_order, self.hashes = keys, [_hash(key) for key in keys]
        self._link()

    def __len__(self) -> int:
        return len(self.in_order)

    def __contains__(self, key: Any) -> bool:
        return self.find(key, _hash(key)) >= 0

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def _link(self) -> None:
        heads, links = [-1] * (4 * len(self.hashes) + 13), []
        for position, code in enumerate(self.hashes):
            bucket = code % len(heads)
            links.append(heads[bucket])
            heads[bucket] = position
        self.heads, self.links = heads, links

    def find(self, key: Any, code: int) -> int:
        position = self.heads[code % len(self.heads)]
        while position >= 0:
            if self.hashes[position] == code and self.in_order[position] == key:
                break
            position = self.links[position]
        return position

    def enter(self, key: Any, code: int) -> None:
        bucket = code % len(self.heads)
        self.links.append(self.heads[bucket])
        self.heads[bucket] = len(self.in_order)
        self.in_order.append(key)
        self.hashes.append(code)
        if len(self.in_order) > len(self.heads):
            self._link()

    def drop(self, key: Any) -> int:
        """Takes time in proportion to the number of keys."""
        position = self.find(key, _hash(key))
        if position < 0:
            raise KeyError("a key that is not there")
        del self.in_order[position], self.hashes[position]
        self._link()
        return position


class Members(Keys):
    """A set."""

    def add(self, member: Any) -> None:
        code = _hash(member)
        if self.find(member, code) < 0:
            self.enter(member, code)

    def remove(self, member: Any) -> None:
        self.drop(member)

    def discard(self, member: Any) -> None:
        if member in self:
            self.drop(member)

    def pop(self) -> Any:
        self.drop(first := min(self.in_order))
        return first

    def update(self, *sources: Any) -> None:
        for source in sources:
            for member in _members_of(source):
                self.add(member)

    def copy(self) -> "Members":
        return Members(list(self.in_order))

    def union(self, *sources: Any) -> "Members":
        result = self.copy()
        result.update(*sources)
        return result

    def intersection(self, other: Any) -> "Members":
        return Members([member for member in self.in_order if member in other])

    def difference(self, other: Any) -> "Members":
        return Members([member for member in self.in_order if member not in other])

    def __or__(self, other: Any) -> "Members":
        return self.union(other)

    def __and__(self, other: Any) -> "Members":
        return self.intersection(other)

    def __sub__(self, other: Any) -> "Members":
        return self.difference(other)

    __ror__, __rand__ = __or__, __and__

    def __rsub__(self, other: Any) -> "Members":
        return Members([member for member in _members_of(other) if member not in self])

    def __ior__(self, other: Any) -> "Members":
        self.update(other)
        return self

    def __isub__(self, other: Any) -> "Members":
        for member in list(_members_of(other)):
            self.discard(member)
        return self

    def __iand__(self, other: Any) -> "Members":
        self -= self.difference(other)
        return self

    def issubset(self, other: Any) -> bool:
        return all(member in other for member in self.in_order)

    __le__ = issubset

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, set) and len(self) == len(other) and self.issubset(other)


def _members_of(source: Any) -> Any:
    return source.in_order if hasattr(source, "in_order") else source


class Table(Keys):
    """A dict, a defaultdict or a Counter."""

    def __init__(self, keys: list[Any], values: list[Any], factory: Callable[[], Any] | None, counts: bool) -> None:
        super().__init__(keys)
        self.stored, self.factory, self.counts = values, factory, counts

    def __iter__(self) -> Any:
        return self.in_order

    def __getitem__(self, key: Any) -> Any:
        if self.counts:
            return self.get(key, 0)
        code = _hash(key)
        position = self.find(key, code)
        if position < 0:
            if self.factory is None:
                raise KeyError("a key that the dict lacks")
            position = len(self.in_order)
            self.enter(key, code)
            self.stored.append(self.factory())
        return self.stored[position]

    def __setitem__(self, key: Any, value: Any) -> None:
        code = _hash(key)
        position = self.find(key, code)
        if position < 0:
            self.enter(key, code)
            self.stored.append(value)
        else:
            self.stored[position] = value

    def __delitem__(self, key: Any) -> None:
        del self.stored[self.drop(key)]

    def get(self, key: Any, default: Any = None) -> Any:
        position = self.find(key, _hash(key))
        return default if position < 0 else self.stored[position]

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        return default[0] if default and key not in self else self.stored.pop(self.drop(key))

    def keys(self) -> Any:
        return self.in_order

    def values(self) -> Any:
        return self.stored

    def items(self) -> Any:
        return zip(self.in_order, self.stored, strict=False)

    def copy(self) -> "Table":
        return Table(list(self.in_order), list(self.stored), self.factory, self.counts)

    def update(self, source: Any) -> None:
        if hasattr(source, "items"):
            for key, value in source.items():
                self[key] = self[key] + value if self.counts else value
        else:
            for item in source:
                self[item if self.counts else item[0]] = self[item] + 1 if self.counts else item[1]

    def _combined(self, other: Any, combine: Callable[[Any, Any], Any]) -> "Table":
        """Counters keep only what is positive."""
        keys = [*self.in_order, *(key for key in other if key not in self)]
        kept = [key for key in keys if combine(self[key], other[key]) > 0]
        return Table(kept, [combine(self[key], other[key]) for key in kept], None, True)

    def __and__(self, other: Any) -> "Table":
        return self._combined(other, min)

    def __add__(self, other: Any) -> "Table":
        return self._combined(other, operator.add)

    def __sub__(self, other: Any) -> "Table":
        return self._combined(other, operator.sub)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, dict):
            return False
        if self.counts:
            return all(self[key] == other.get(key, 0) for key in [*self, *other])
        return len(self) == len(other) and all(key in other and other[key] == value for key, value in self.items())

    def total(self) -> Any:
        return sum(self.stored)

    def most_common(self, n: int | None = None) -> Any:
        return sorted(self.items(), key=lambda item: item[1], reverse=True)[:n]


class Fields:
    """A dict whose keys are fixed, with its values as attributes, so that it can be in a pool."""

    names: dict[str, str]

    def __init__(self, entries: dict[str, Any]) -> None:
        vars(self).update({self.names[key]: value for key, value in entries.items()})

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Any:
        return list(self.names)

    def __contains__(self, key: str) -> bool:
        return key in self.names

    def __getitem__(self, key: str) -> Any:
        return getattr(self, self.names[key])

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.names:
            raise Refusal("this adds a key to a dict that is in a run-time list", "Give it all of its keys at once.")
        setattr(self, self.names[key], value)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self.names else default

    def update(self, source: Any = (), **entries: Any) -> None:
        for key, value in dict(source, **entries).items():
            self[key] = value

    def keys(self) -> Any:
        return list(self.names)

    def values(self) -> Any:
        return [self[key] for key in self.names]

    def items(self) -> Any:
        return [(key, self[key]) for key in self.names]


@functools.cache
def fields_for(keys: tuple[str, ...]) -> type[Fields]:
    return type("dict", (Fields,), {"names": {key: f"at_{key}" for key in keys}, "__module__": __name__})


def table_for(kind: type, keys: list[Any], values: list[Any], factory: Any) -> Keys:
    """With the contents of a dict or a set of that class."""
    return Members(keys) if issubclass(kind, set) else Table(keys, values, factory, hasattr(kind, "most_common"))
