"""Conversion of a sender's timestamps to the attempt's clock."""

import math

MAX_DELAY_S = 60.0


class SenderClock:
    """Estimates the clock offset from the lowest latency so far, so a burst after a stall keeps its spacing.

    The offset is reset if the sender's clock stops or jumps back, as it does on a restart.
    """

    def __init__(self) -> None:
        self.offset_s, self.last_s = math.inf, -math.inf

    def to_local_time(self, stamp_s: float, arrival_s: float) -> float:
        delay_s = arrival_s - stamp_s - self.offset_s
        if delay_s < 0 or delay_s > MAX_DELAY_S or stamp_s <= self.last_s:
            self.offset_s = arrival_s - stamp_s
        self.last_s = stamp_s
        return max(stamp_s + self.offset_s, 0.0)
