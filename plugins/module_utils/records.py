"""What the engine needs of typing, at a small part of its cost.

Its NamedTuple compiles every field's annotation and a constructor, for each class at each start. For all the
engine's that takes a third of a check's time, and importing typing alone would double the launcher's.
"""

from __future__ import annotations

TYPE_CHECKING = False  # type checkers take it for true

if TYPE_CHECKING:
    from typing import Any as Any
    from typing import NamedTuple as NamedTuple
    from typing import TypeVar as TypeVar
    from typing import Union as Union
else:
    from _operator import itemgetter

    Any, TypeVar, Union = object, str, tuple  # at run time they only stand in aliases
    _REQUIRED = object()

    class _Record(tuple):
        __slots__ = ()

        def __new__(cls, *values, **named):
            if named or len(values) != len(cls._fields):
                values += tuple(map(named.pop, cls._fields[len(values) :], cls._defaults[len(values) :]))
                if named or len(values) > len(cls._fields) or _REQUIRED in values[: cls._required]:
                    raise TypeError(f"{cls.__name__} has the fields {cls._fields}, and got {values} and {named}")
            return tuple.__new__(cls, values)

        def _replace(self, **changes):
            changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
            if changes:
                raise ValueError(f"{type(self).__name__} has no field {', '.join(changes)}")
            return changed

        def _asdict(self):
            return dict(zip(self._fields, self))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    class _RecordType(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            fields = tuple(body["__annotations__"])
            defaults = {field: body[field] for field in fields if field in body}
            getters = {field: property(itemgetter(place)) for place, field in enumerate(fields)}
            about = {
                "_fields": fields,
                "_field_defaults": defaults,
                "_defaults": tuple(defaults.get(field, _REQUIRED) for field in fields),
                "_required": len(fields) - len(defaults),
                "__slots__": (),
            }
            return type(name, (_Record,), {**body, **getters, **about})

    class NamedTuple(metaclass=_RecordType):
        pass
