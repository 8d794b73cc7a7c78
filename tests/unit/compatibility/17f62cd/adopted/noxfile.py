"""Sessions that build and prove this project's wheels. `nox --list` shows them."""

try:
    from wheelkiln.nox import register_sessions
except ModuleNotFoundError as error:
    raise SystemExit("Run the nox that was installed with wheelkiln. wheelkiln itself is not on PyPI.") from error

register_sessions()
