"""The program that a runner starts in an environment."""

import os
import sys

if __name__ == "__main__":
    activation = os.path.join(sys.prefix, "repro-activate")
    if os.path.isfile(activation) and not sys.argv[1:]:
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        text = '. "$0" </dev/null >/dev/null 2>&1; exec "$@"'
        os.execv(shell, [shell, "-c", text, activation, sys.executable, sys.argv[0], "activated"])
    __import__("_repro_payload.agent").agent.main()
