"""The queue from which workers draw fits. It lives outside the worker group, and so outlasts its restarts."""

from collections.abc import Collection, Mapping

from hmltc.errors import HmltcError

STOP = ("stop", "")
WAIT = ("wait", "")


class Board:
    def __init__(
        self, parents: Mapping[str, str | None], shared: Collection[str], done: Collection[str], workers: int
    ) -> None:
        self._parents, self._shared, self._workers = parents, set(shared), workers
        self._error: HmltcError | None = None
        self.restart(done)

    def restart(self, done: Collection[str]) -> None:
        """A new group of workers has begun, so whatever is not saved is to be done again."""
        self._done = list(done)
        self._taken: dict[str, set[int]] = {}
        self._ended: dict[str, set[int]] = {}
        self._shares: dict[str, float] = {}

    def draw(self, rank: int) -> tuple[str, str]:
        """A fit whose parent is done. Every worker draws a shared fit, and all in the same order."""
        done = set(self._done)
        left = [name for name in self._parents if name not in done]
        if self._error or not left:
            return STOP
        ready = [name for name in left if self._parents[name] is None or self._parents[name] in done]
        shared = [name for name in (*self._taken, *ready) if name in self._shared and name not in done][:1]
        for name in shared or ready:
            takers = self._taken.get(name, set())
            if rank not in takers and (shared or not takers):
                self._taken[name], self._shares[name] = takers | {rank}, 0.0
                return ("fit", name)
        return WAIT

    def report(self, name: str, share: float) -> None:
        if name in self._shares:
            self._shares[name] = share

    def finish(self, name: str, rank: int) -> None:
        self._ended.setdefault(name, set()).add(rank)
        if len(self._ended[name]) == (self._workers if name in self._shared else 1):
            self._done.append(name)
            self._shares.pop(name, None)

    def fail(self, error: HmltcError) -> None:
        """End the run for a reason that a retry would not mend."""
        self._error = error

    def state(self) -> tuple[list[str], dict[str, float], HmltcError | None]:
        return self._done, self._shares, self._error
