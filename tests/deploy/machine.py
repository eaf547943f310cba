"""A throw-away view of this machine to install on: no network, a read-only root, and all changes kept in memory."""

import subprocess
from contextlib import ExitStack

from tests.support import needs

# With a /run of its own it cannot reach a systemd that runs outside.
SET_UP = """
set -e
mount -t tmpfs -o mode=755 scratch /run
mkdir /run/upper /run/work
mkdir -m 1777 /run/tmp
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work scratch /etc
for folder in /opt /usr/local /var/cache; do mount -t tmpfs -o mode=755 scratch $folder; done
rm -rf /etc/longhaul /etc/systemd/system/longhaul@*
mount -o remount,bind,ro /
ip link set lo up
echo ready
read -r _
"""
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": "/run/tmp", "LANG": "C.UTF-8"}


class Machine:
    def __init__(self, stack: ExitStack) -> None:
        needs.privilege()
        command = ["unshare", "--mount", "--net", "--propagation", "private", "sh", "-c", SET_UP]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT)
        stack.enter_context(holder)
        if holder.stdout.readline() != b"ready\n":
            needs.lacking("this kernel cannot mount an overlay on /etc")
        self._enter = [needs.program("nsenter"), "--target", str(holder.pid), "--mount", "--net"]

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        command = [*self._enter, "bash", "-euo", "pipefail", "-c", script]
        # Compiling takes a minute, and other tests cover it.
        environment = ENVIRONMENT | {"NUMBA_DISABLE_JIT": "1"}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)

    def run(self, script: str) -> str:
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr
