"""`python -m tests.differential FIRST LAST` tries those seeds, of fifty simulators each."""

import sys

from tests.differential.trial import SIMULATORS, disagreements

seeds, found = range(int(sys.argv[1]), int(sys.argv[2]) + 1), 0
for seed in seeds:
    for flaw in disagreements(seed):
        found += 1
        print(flaw, flush=True)
print(f"{found} disagreements among {len(seeds) * SIMULATORS:,} simulators")
sys.exit(bool(found))
