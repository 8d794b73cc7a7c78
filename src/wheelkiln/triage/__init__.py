"""Logs -> failures -> causes -> verdicts."""

from wheelkiln.triage.judgement import Judgement
from wheelkiln.triage.verdicts import judge

__all__ = ["Judgement", "judge"]
