"""What the engine tells the wrappers of one build."""

import hashlib
import json
import os
import sys
from typing import NamedTuple

BUILD, CACHE = "/build", "/wheelkiln"  # stand for the build's folder and the cache, in keys and in what is compiled
LOCKS_DESCRIPTOR = 9  # on which gcc's script opens the run's locks, so that ccache holds them until it ends


class Settings(NamedTuple):
    build: str  # this build's own folder, inside the cache
    cache: str
    stages: str  # the folder of stages and lookups
    locks: str  # a file that the builds of one run share
    identity: str  # of the compilers and these wrappers
    cell: str  # since cells may see different headers under one path
    jobs: int
    reuse: bool

    def portable(self, text: str) -> str:
        """A path or an option as it is in every build and cache."""
        return text.replace(self.build, BUILD).replace(self.cache, CACHE)

    def key(self, *parts: object) -> str:
        return hashlib.sha256(json.dumps([self.identity, *parts]).encode()).hexdigest()


def read_settings() -> Settings:
    """Read the file beside the running script."""
    with open(os.path.join(os.path.dirname(sys.argv[0]), "settings.json"), "rb") as file:
        return Settings(**json.load(file))
