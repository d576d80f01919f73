"""The hour, the weekday and the season of a date, as waves."""

from typing import Literal

import numpy as np
import pydantic

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
#: A smaller wave is 0. Trees split at zero, and would learn the sign of a rounding error.
ZERO = 3e-5

Name = Literal["hour", "weekday", "season"]
_PERIODS: dict[Name, float] = {"hour": DAY, "weekday": WEEK, "season": YEAR}
# Four follow two rush hours, and three give each of seven days a level of its own.
_HARMONICS: dict[Name, int] = {"hour": 4, "weekday": 3, "season": 2}


class Cycle(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A sine and a cosine for each harmonic of a day, a week or a year."""

    name: Name
    harmonics: int

    @property
    def width(self) -> int:
        return 2 * self.harmonics

    @property
    def period(self) -> float:
        return _PERIODS[self.name]

    @property
    def step(self) -> int:
        """Times are rounded down to so many seconds."""
        return 1 if self.name == "hour" else DAY

    @property
    def rates(self) -> np.ndarray:
        """For each feature, in radians a period."""
        return 2 * np.pi * np.repeat(np.arange(1, self.harmonics + 1), 2)

    @property
    def phases(self) -> np.ndarray:
        """For each feature. A quarter turn makes the sine a cosine."""
        return np.tile([0, np.pi / 2], self.harmonics)

    def waves(self, seconds: np.ndarray) -> np.ndarray:
        """The features, of shape (rows, width), from seconds since 1970."""
        periods = np.floor(seconds / self.step) * self.step / self.period
        turns = periods - np.floor(periods)
        waves = np.sin(turns[:, None] * self.rates + self.phases)
        return waves * (np.abs(waves) > ZERO)


def fit_cycles(seconds: np.ndarray) -> tuple[Cycle, ...]:
    """Those that the times go round, and in which they fall at different places."""
    days = np.unique(seconds // DAY)
    length = days[-1] - days[0] + 1
    places: dict[Name, np.ndarray] = {}
    if np.ptp(seconds) >= 2 * DAY - HOUR:
        places["hour"] = seconds % DAY // HOUR
    # The first of each month falls on every weekday, and means none of them.
    if length >= 12 and len(days) > 2 and np.median(np.diff(days)) < 28:
        places["weekday"] = days % 7
    if length >= 330:  # from the first of January to the first of December
        places["season"] = days.astype(int).astype("M8[D]").astype("M8[M]").astype(int) % 12
    harmonics = {x: min(len(np.unique(places[x])) // 2, _HARMONICS[x]) for x in places}
    return tuple(Cycle(name=name, harmonics=count) for name, count in harmonics.items() if count)
