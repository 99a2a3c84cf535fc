"""String enums whose names are accepted in any letter case."""

from enum import StrEnum
from typing import Self


class Name(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return (
            cls.__members__.get(value.strip().upper().replace("-", "_")) if isinstance(value, str) else None
        )

    @classmethod
    def parse(cls, value: str, argument: str) -> Self:
        """Return the member, or raise a ValueError that names `argument` and the choices."""
        try:
            if isinstance(value, str) and value in cls._value2member_map_:  # several times quicker
                return cls._value2member_map_[value]  # type: ignore[return-value]
            return cls(value)
        except ValueError:
            raise ValueError(f"{argument} is {value!r}, not one of {', '.join(cls)}") from None
