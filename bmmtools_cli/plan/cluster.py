"""The plan's `cluster` section: what to ask SLURM for."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

# These go into a batch script, so they hold nothing that a shell would interpret.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.,-]*$")]

_WITH_UNIT = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(m|min|h|d)")
_CLOCK = re.compile(r"(?:([0-9]{1,3})-)?([0-9]{1,4}):([0-9]{2}):([0-9]{2})")
_MINUTES = {"m": 1, "min": 1, "h": 60, "d": 1440}


class Cluster(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    jobs: int = Field(10, ge=1, le=1000)
    cpus: int = Field(1, ge=1)
    minutes: int = Field(60, ge=2, alias="time")
    memory: str | None = None
    partition: Name | None = None
    account: Name | None = None
    qos: Name | None = None
    requeues: int = Field(20, ge=0)

    @field_validator("minutes", mode="before")
    @classmethod
    def _in_minutes(cls, time: Any) -> int:
        if str(time).isdecimal():
            return int(time)
        if match := _WITH_UNIT.fullmatch(str(time)):
            return round(float(match[1]) * _MINUTES[match[2]])
        if match := _CLOCK.fullmatch(str(time)):
            days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
            return 1440 * days + 60 * hours + minutes + (seconds > 0)
        raise ValueError(f"'{time}' is not a time limit. Write it like 90min, 4h, 2d or 04:00:00.")

    @field_validator("memory", mode="before")
    @classmethod
    def _with_unit(cls, memory: Any) -> str | None:
        if match := re.fullmatch(r"([0-9]+) ?([MGT])B?", str(memory).upper()):
            return match[1] + match[2]
        if memory is None:
            return None
        raise ValueError(f"'{memory}' is not an amount of memory. Write it like 800M or 4G.")
