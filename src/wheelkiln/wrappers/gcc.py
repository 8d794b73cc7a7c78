"""What ccache calls in place of gcc's preprocessor."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import partial

from wheelkiln.wrappers.locks import lock_key
from wheelkiln.wrappers.lookups import hash_file, recall
from wheelkiln.wrappers.preprocess import CompilerError, Preprocessed, preprocess
from wheelkiln.wrappers.settings import LOCKS_DESCRIPTOR, Settings

_JOINT_OF_STRINGS = re.compile(rb'"\s*(?:^# .*\s+)*"', re.MULTILINE)
_ASSEMBLERS_INCLUDE = re.compile(rb"\.include\b(?:(?<![\w)\]]\.include)|(?<=\\[nt]\.include))")  # and not a member


def print_digest(settings: Settings, command: Sequence[str]) -> int:
    """Print a hash of all that decides an object file but the options. If this fails, ccache calls the compiler."""
    command = [*command, "-fno-working-directory"]
    try:
        digest = recall(settings, command) or preprocess(settings, command, partial(digest_of, settings))
    except CompilerError:
        return 1
    if digest:
        if settings.reuse:  # a build that is compiling the same text ends first, and ccache then finds its object
            lock_key(LOCKS_DESCRIPTOR, digest)
        print(digest)
    return 0 if digest else 1


def digest_of(settings: Settings, source: Preprocessed) -> str | None:
    """Hash the text, and the files behind it: comments and macros can decide an error under -Werror."""
    joined = _JOINT_OF_STRINGS.sub(b"", source.text).lower()
    if not source.files or b"incbin" in joined or _ASSEMBLERS_INCLUDE.search(joined):  # files that only `as` reads
        return None
    digest = hashlib.sha256(source.text)
    for path in filter(os.path.isfile, source.files):  # a #line may name anything
        digest.update(os.fsencode(settings.portable(path) + hash_file(path, os.stat(path))))
    return digest.hexdigest()
