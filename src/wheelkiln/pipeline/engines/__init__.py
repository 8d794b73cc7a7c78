"""The ways to compile a build. Every later step is the same for all of them.

To add one, write a module whose `ENGINE` has the methods of `engine.Engine`, and list it here. A new name for the
config's `engine` also goes into matrix/settings.py.
"""

import importlib

from wheelkiln.matrix.plan import Build
from wheelkiln.pipeline.engines.engine import Engine

# For each name in the config, the modules that are tried in turn. They are imported on demand, since some are slow to.
_MODULES = {"local": ("gcc", "mingw"), "cibuildwheel": ("cibuildwheel",)}


def engine_for(build: Build) -> Engine:
    """The first engine of the build's setting that serves its platform. Call it before threads start."""
    engines = (importlib.import_module(f"{__name__}.{name}").ENGINE for name in _MODULES[build.settings.engine])
    engine: Engine = next(each for each in engines if each.host_for(build.target.platform))
    return engine
