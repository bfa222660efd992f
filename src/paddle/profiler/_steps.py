"""The time of a training loop's steps, and of its waits for data."""

from dataclasses import dataclass


@dataclass
class StepTimes:
    """Sums over some steps. Times are in nanoseconds."""

    steps: int = 0
    time: int = 0
    #: None until a `DataLoader` has given a batch.
    reading: int | None = None
    #: The samples, and the time of the steps that have said how many they had.
    samples: float = 0
    counted_time: int = 0

    def add(self, time: int, reading: int | None, samples: float | None) -> None:
        self.steps += 1
        self.time += time
        if reading is not None:
            self.reading = (self.reading or 0) + reading
        if samples is not None:
            self.samples += samples
            self.counted_time += time

    def describe(self, unit: str) -> str:
        """In the form that scripts which read Paddle's logs expect."""
        if not self.time:
            return ""
        text = f" batch_cost: {self.time / self.steps / 1e9:.5f} s"
        if self.reading is not None:
            text = f" reader_cost: {self.reading / self.steps / 1e9:.5f} s{text}"
        if self.counted_time:
            return f"{text} ips: {self.samples / self.counted_time * 1e9:.3f} {unit}/s"
        return f"{text} ips: {self.steps / self.time * 1e9:.3f} steps/s"
