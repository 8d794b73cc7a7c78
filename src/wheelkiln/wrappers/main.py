"""The wrappers' entry: `main.py slot|digest|nvcc COMMAND...`. Each imports only what it needs, since it runs often."""

import os
import sys

from wheelkiln.wrappers.locks import take_slot
from wheelkiln.wrappers.settings import read_settings


def main(job: str, command: list[str]) -> int:
    settings = read_settings()
    if job == "digest":
        from wheelkiln.wrappers.gcc import print_digest

        return print_digest(settings, command)
    if job == "nvcc":
        from wheelkiln.wrappers.nvcc import compile_in_stages

        status = compile_in_stages(settings, command)
        if status is not None:
            return status
        command.insert(1, "--objdir-as-tempdir")  # or its files' names, with a process id, end up among the symbols
    # Become the compiler, in a job slot unless it only answers a question.
    if not {"--version", "-V", "--help", "--dryrun", "-dryrun"} & set(command):
        os.set_inheritable(take_slot(settings), True)
    return os.execve(command[0], command, {**os.environ, "CCACHE_DISABLE": "1", "WHEELKILN_IN_SLOT": "1"})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
