"""Hands the driver's environment to batch jobs through a file that only its owner can read.

It may hold a store's credentials. A batch system would copy it into each job's record, for others to see.
"""

import os
import re
import shlex

# The batch system sets these for each job, or they describe the driver's own machine or shell.
_NOT_INHERITED = re.compile(
    r"(PBS|SGE|LSB|LS|JOB|PE)_\w+|NCPUS|NSLOTS|NHOSTS|NQUEUES|QUEUE|HOST|HOSTNAME|TMP|TMPDIR|KRB5CCNAME"
    r"|XDG_RUNTIME_DIR|PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|E?UID|PPID|_"
)
_FUNCTION = re.compile(r"BASH_FUNC_([\w-]+)(?:%%|\(\))")


def environment_script() -> str:
    """Return Bash that exports this process's variables, and its shell functions, such as `module`."""
    lines = []
    for name, value in os.environ.items():
        if function := _FUNCTION.fullmatch(name):
            lines.append(f"eval {shlex.quote(f'{function[1]} {value}')} && export -f {function[1]}\n")
        elif name.isascii() and name.isidentifier() and not _NOT_INHERITED.fullmatch(name):
            lines.append(f"export {name}={shlex.quote(value)}\n")
    return "".join(lines)
