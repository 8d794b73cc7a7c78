"""Finds the failures in logs, groups them into causes, and gives each job a verdict."""

from wheelkiln.triage.judgement import Judgement
from wheelkiln.triage.verdicts import judge

__all__ = ["Judgement", "judge"]
