"""Runs Codex for the companion, as a script, and keeps from it what it would take for the answer too soon."""

import subprocess
import sys


def main() -> int:
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as codex:
        for line in codex.stdout or ():
            if b'"method":"item/' in line and b'"phase":"commentary"' in line:
                continue
            # A quarter of a second after a message so marked, even a question, it would end the turn.
            sys.stdout.buffer.write(line.replace(b'"phase":"final_answer"', b'"phase":null'))
            sys.stdout.buffer.flush()
    return codex.returncode


if __name__ == "__main__":
    sys.exit(main())
