"""What every table of a config shares."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic import PlainValidator as Read

from gateway.config import values

Name = Annotated[str, Read(values.name)]
Bytes = Annotated[tuple[int, ...], Read(values.one_or_more(values.whole(0, 255), 256))]
Switch = Annotated[bool, Read(values.switch)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _none_means_left_out(cls, data: Any) -> Any:
        """TOML has no null, but a program that builds a config does."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data
