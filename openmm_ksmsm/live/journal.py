"""The events of a run that is being recorded."""

from collections import Counter, deque

from ..store import Event
from ..store.records import EventKind
from ..store.writer import Writer


class Journal:
    """Stores events from any thread, and holds them until the simulation's thread delivers them.

    Attributes
    ----------
    waiting : deque of Event
    """

    def __init__(self, writer: Writer) -> None:
        self.waiting: deque[Event] = deque()
        self._writer = writer
        self._problems: Counter[str] = Counter()

    def announce(self, event: Event) -> None:
        """Store an event, and queue it for delivery."""
        with self._writer.mutex:
            self._writer.add_record(event)
            self.waiting.append(event)

    def say(self, kind: EventKind, message: str) -> None:
        """Announce something that happens at the present frame."""
        self.announce(Event(kind, message, self._writer.n_frames))

    def problem(self, topic: str, message: str) -> None:
        """Record that something went wrong, and announce it the 1st, 10th, 100th, ... time."""
        with self._writer.mutex:
            self._problems[topic] += 1
            count = self._problems[topic]
            message += f" This happened {count:,} times." if count > 1 else ""
            self._writer.progress.problems[topic] = message
            if str(count).rstrip("0") == "1":
                self.say("problem", message)

    def left_out(self, step: int) -> None:
        """Record that a frame could not be used."""
        cause = "its positions or features are NaN, infinite or missing"
        self.problem("NaN", f"The frame at step {step:,} was left out: {cause}.")
