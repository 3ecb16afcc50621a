"""A mean regret as text, on each scale on which it is read, to no more digits than its error allows."""

import math
from typing import NamedTuple

from pipeline.console.formatting import digits_to_tell, within_error

REWARD_DIGITS = 6


class RegretText(NamedTuple):
    """`error` is an exact mean's numerical error, or a simulated one's standard error. NaN gives ""."""

    mean: float
    error: float
    is_exact: bool
    digits: int = 3

    def regret(self) -> str:
        return within_error(self.mean, self.error, self.digits, self.is_exact)

    def gap(self, n: float) -> str:
        return within_error(self.mean / n, self.error / n, self.digits, self.is_exact)

    def reward(self, n: float, c: float) -> str:
        """Return the average reward, with enough digits to tell it from c."""
        reward = c - self.mean / n
        return within_error(reward, self.error / n, digits_to_tell(reward, c, REWARD_DIGITS), self.is_exact)

    def excess(self, least: float) -> str:
        return within_error(self.mean - least, self.error, self.digits, self.is_exact)

    def over_least(self, least: float) -> str:
        return self.over(RegretText(least, 0, True))

    def over(self, other: "RegretText") -> str:
        """Return the multiple of another regret, with the digits that tell it from 1 if the errors do.

        >>> [RegretText(1.39025e9, error, True).over_least(1.39e9) for error in (8.5e5, 100)]
        ['1.00', '1.00018']
        """
        if not other.mean > 0:
            return ""
        if self == other:
            return "1"
        ratio, is_exact = self.mean / other.mean, self.is_exact and other.is_exact
        errors = (self.error / other.mean, ratio * other.error / other.mean)
        error = sum(errors) if is_exact else math.hypot(*errors)
        digits = digits_to_tell(ratio, 1, self.digits) if abs(ratio - 1) > error else self.digits
        return within_error(ratio, error, digits, is_exact)
