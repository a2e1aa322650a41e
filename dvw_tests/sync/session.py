"""A process that stores the missing ones of the given problems, syncing as it goes.

python -m dvw_tests.sync.session CLONE SECONDS_PER_PROBLEM KEY...
"""

import sys
import time
from pathlib import Path

from dvw_assets.store.trace_files import list_trace_files
from dvw_assets.sync.background import BackgroundSync
from dvw_tests.sync.clones import PARTITION, Clone

if __name__ == "__main__":
    clone = Clone(Path(sys.argv[1]))
    print("started", flush=True)
    with BackgroundSync(clone.folder, print, lambda _: None, gap_seconds=0.02, poll_seconds=0.2) as sync:
        for key in sys.argv[3:]:
            if key not in list_trace_files(clone.folder.traces_of(PARTITION)):
                time.sleep(float(sys.argv[2]))
                print("stored", clone.store(key).path.name, flush=True)
                sync.nudge()
    sys.exit(sync.unpushed)
