"""What every table of a config shares."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic import PlainValidator as Read
from pydantic_core import ErrorDetails

from gateway.base.selector import Pattern, Selector
from gateway.config import selectors, values
from gateway.config.errors import Conflict, Location

Name = Annotated[str, Read(values.name)]
ByteValues = Annotated[tuple[int, ...], Read(values.one_or_more(values.whole(0, 255), 256))]
Switch = Annotated[bool, Read(values.switch)]


class ConfigTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def written_keys(cls) -> list[str]:
        """As they are written in a file."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _none_means_left_out(cls, data: Any) -> Any:
        """TOML has no null, but a program that builds a config does."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Selecting(ConfigTable):
    """A table that chooses entities."""

    entity_types: Annotated[
        tuple[Pattern, ...], Read(values.one_or_more(selectors.entity_type, selectors.MAX_ITEMS))
    ] = Field((), alias="entity_type")
    forces: Annotated[tuple[int, ...], Read(values.one_or_more(selectors.force, selectors.MAX_ITEMS))] = Field(
        (), alias="force"
    )
    entities: Annotated[tuple[Pattern, ...], Read(values.one_or_more(selectors.entity, selectors.MAX_ITEMS))] = Field(
        (), alias="entity"
    )
    simulators: Annotated[tuple[Pattern, ...], Read(values.one_or_more(selectors.simulator, selectors.MAX_ITEMS))] = (
        Field((), alias="simulator")
    )
    markings: Annotated[tuple[str, ...], Read(values.one_or_more(selectors.marking, selectors.MAX_ITEMS))] = Field(
        (), alias="marking"
    )

    @property
    def selector(self) -> Selector:
        return Selector(self.entity_types, self.forces, self.entities, self.simulators, self.markings)


def first_complaint(
    error: ValidationError, misshapen: Callable[[ValidationError, ErrorDetails], str]
) -> tuple[Location, str]:
    """The one most worth telling. `misshapen` words those that are about a file's shape, and not about a value.

    A misspelt key also leaves the right one missing, so unknown keys come first and missing ones last.
    """
    order = {"extra_forbidden": 0, "missing": 2, "too_short": 3}
    problem = min(error.errors(), key=lambda each: order.get(each["type"], 1))
    where, cause = problem["loc"], problem.get("ctx", {}).get("error")
    if isinstance(cause, Conflict):
        return (*where, *cause.where), str(cause)
    return where, misshapen(error, problem) if cause is None else f"{where[-1]} = {cause}"
