"""The base class of everything that a project file stores."""

from collections.abc import Mapping
from math import nan
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AllowInfNan,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    InstanceOf,
    ValidationError,
)

#: A JSON array. Validation stops at the first invalid element, since millions of errors would
#: exhaust memory. Its default is `()`.
type Items[T] = Annotated[tuple[T, ...], FailFast()]
#: An array, which a file holds as {"npy": the name of a zip entry}.
type SavedArray = InstanceOf[np.ndarray]
#: A JSON object that is not validated here, such as a group of settings by name.
type JsonObject = dict[str, Any]
#: A float that may be NaN or infinite. A file holds null for those, which is read as NaN.
type NullableFloat = Annotated[
    float, AllowInfNan(), BeforeValidator(lambda value: nan if value is None else value)
]
#: The default of a `dict` field. pydantic copies it, but Ruff's RUF012 would reject a literal.
EMPTY_DICT: dict[Any, Any] = {}


class NewerVersionError(ValueError):
    """A file has a key or a name that this version does not define. The message is that name."""


def get_registered_value[T](registry: Mapping[str, T], key: str) -> T:
    """Return `registry[key]` for a `key` from a file, or raise `NewerVersionError`."""
    if key not in registry:
        raise NewerVersionError(key)
    return registry[key]


def map_to_key(key: str) -> Any:
    """Return the annotation that saves a record's field under `key`, which must never change."""
    return Field(alias=key)


class Record(BaseModel):
    """A typed part of a project file. Every field has a `map_to_key` annotation.

    Code uses only the Python names and files hold only the keys, so any Python name can change.
    An unknown key is an error, since only a newer version can have written it.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, validate_by_name=True
    )

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Validate `document`, a mapping from saved keys to JSON values, arrays and bytes.

        Raise `NewerVersionError` for an unknown key, and `ValidationError` for any other fault.
        """
        try:
            return cls.model_validate(document, by_name=False)
        except ValidationError as error:
            for details in error.errors(include_input=False):
                if details["type"] == "extra_forbidden":
                    raise NewerVersionError(details["loc"][-1]) from None
            raise

    def to_document(self) -> JsonObject:
        """Return the mapping from saved keys to values. Arrays and bytes are not copied."""
        return self.model_dump(by_alias=True)

    def to_shallow_document(self) -> JsonObject:
        """Return the mapping from saved keys to values, in which nested records stay records.

        `to_document` copies a whole tree in one call that holds the GIL, which for a large
        project would freeze the window.
        """
        document = {}
        for name, field in self.__pydantic_fields__.items():
            value = getattr(self, name)
            if not (field.exclude_if and field.exclude_if(value)):
                document[field.alias or name] = value
        return document | (self.model_extra or {})
