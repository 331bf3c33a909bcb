"""A run that is out of time at a chosen round, whatever the clock says."""

from margrave.coordinator.run import MemoryRun


class CutRun(MemoryRun):
    """Runs ``after`` rounds, and from then on only those that cannot be cut. ``paths`` lists the rounds that ran."""

    def __init__(self, seed, after):
        super().__init__(seed)
        self.after, self.paths = after, []

    def map(self, name, task, calls, **shared):
        assert self.path + name not in self.paths
        if len(self.paths) >= self.after:
            self.schedule.end()
        results = super().map(name, task, calls, **shared)
        self.paths.append(self.path + name)
        return results
