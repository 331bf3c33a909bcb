"""Real servers and processes for tests and benchmarks, and tasks that only they use."""

from pathlib import Path

import margrave.workers

# Workers run only what is in margrave.workers, so the toy tasks join that package.
margrave.workers.__path__.append(str(Path(__file__).parent / "tasks"))
