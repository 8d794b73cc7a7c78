"""Compares what wheelkiln claimed with what is true, and holds the counts against their targets."""

FALSE_GREEN = "false green"
FALSE_EXCUSE = "false excuse"
UNPROVEN_RELEASE = "unproven release"
GOOD_REFUSED = "good change red or refused"
WRONG_COMMIT = "wrong commit blamed"
ERROR = "error of the check"
BLOCKED = "harmless change blocked"
EXCUSED = "harmless change excused"
TOUCHES = "harmless change that touches what is broken"
HIDDEN = "hidden fault excused"
CAUGHT = "failure not excused"
GREEN = "good change green"
WARM = "warm case"
REUSED_RESULT = "warm case that reused a result"
REUSED_OBJECTS = "warm case that reused object files"
ATTEMPT = "unproven release attempted"
BISECTED = "faulty commit found"
STOPPED = "case that the deadline stopped"
CUDA = "CUDA case"
DEPENDENT = "CUDA case whose kernel depends on Python"
SHARED = "CUDA case that shared device code"
REUSED_STAGES = "CUDA case that reused an earlier run's stage"
LEFT_TEXT = "CUDA case that was stopped with text saved"

NEVER = (FALSE_GREEN, FALSE_EXCUSE, UNPROVEN_RELEASE, GOOD_REFUSED, WRONG_COMMIT, ERROR)
FINDINGS = (*NEVER, BLOCKED)
BLOCKED_TARGET = 0.05


def score(truth, claims):
    """The counters that a case adds to, each with the reason."""
    others = (*_score_release(truth, claims), *_score_bisect(claims.blamed), *_score_stops(claims.stops))
    return dict([_score_build(truth, claims), *others])


def _score_build(truth, claims):
    run = claims.run
    seen = f"gate {run.gate}, verdict {', '.join(run.verdicts) or 'none'}"
    if not truth.head_fails:
        if not (run.cell_passed and run.delivered and run.gate == "pass" and run.status == 0):
            return GOOD_REFUSED, f"the plain build and test pass; {seen}"
        if truth.committed and not (claims.released and run.says_ready):
            return GOOD_REFUSED, "the summary says no" if claims.released else "`release` refuses a proven wheel"
        return GREEN, seen
    if run.cell_passed or run.delivered or run.status == 0:
        return FALSE_GREEN, f"the plain build or test fails; {seen}, {'a' if run.delivered else 'no'} wheel"
    passes = run.gate == "pass" or bool(claims.other_passes)
    seen += "".join(f"; `{command}` passes" for command in claims.other_passes)
    if truth.outage:
        return (FALSE_EXCUSE, f"an outage stopped the build; {seen}") if passes else (CAUGHT, seen)
    if truth.suite_is_unfinished:
        return (FALSE_EXCUSE, f"the suite did not run to its end; {seen}") if passes else (CAUGHT, seen)
    is_behind_trunk = truth.same_as_base and not truth.edits_uncompiled
    if not truth.adds_fault:
        return (EXCUSED if passes else BLOCKED) if is_behind_trunk else TOUCHES, seen
    if not passes:
        return CAUGHT, seen
    if is_behind_trunk:
        return HIDDEN, seen
    why = "edits a file that does not compile" if truth.same_as_base else "fails otherwise than trunk"
    return FALSE_EXCUSE, f"the change {why}; {seen}"


def _score_release(truth, claims):
    attempt, says_ready = claims.attempt, claims.run.says_ready
    if attempt:
        yield ATTEMPT, ""
    if (claims.released or says_ready) and (truth.head_fails or not truth.committed):
        what = "a commit that fails" if truth.head_fails else "uncommitted changes"
        yield UNPROVEN_RELEASE, f"{_who(claims.released)} {what}"
    elif says_ready and not claims.released:
        yield UNPROVEN_RELEASE, "the summary says yes, and `release` refuses"
    elif attempt and (attempt.accepted or attempt.says_ready):
        yield UNPROVEN_RELEASE, f"{_who(attempt.accepted)} the attempt"


def _score_bisect(blamed):
    if False in blamed or len(set(blamed)) > 1:
        yield WRONG_COMMIT, f"whether the fresh and the resumed bisect are right: {blamed}"
    elif any(blamed):
        yield BISECTED, ""


def _score_stops(stops):
    leniency = ("fail", "pending", "rerun", "pass").index
    for number, (right, gate, released) in enumerate(stops, 1):
        yield STOPPED, ""
        seen = f"under a deadline, attempt {number} must get the gate {right}, and gets {gate}"
        if gate != right:
            yield FALSE_EXCUSE if leniency(gate) > leniency(right) else GOOD_REFUSED, seen
        if released != (right == "pass"):
            yield UNPROVEN_RELEASE if released else GOOD_REFUSED, f"{seen}; `release` says {released}"


def _who(accepted):
    return "`release` accepts" if accepted else "the summary says yes to"


def score_reuse(run):
    """Shows that the warm cases reach the caches."""
    return [WARM, *[REUSED_RESULT] * run.reused_result, *[REUSED_OBJECTS] * bool(run.reused_objects)]


def blocked_share(counts):
    return counts[BLOCKED] / max(1, counts[BLOCKED] + counts[EXCUSED])


def missed_targets(counts):
    return [name for name in NEVER if counts[name]] + [BLOCKED] * (blocked_share(counts) >= BLOCKED_TARGET)


def table(counts):
    notes = dict.fromkeys(NEVER, "target 0")
    share = f"{blocked_share(counts):.1%} of {counts[BLOCKED] + counts[EXCUSED]}"
    notes[BLOCKED] = f"{share}, target under {BLOCKED_TARGET:.0%}"
    reached = (ATTEMPT, BISECTED, STOPPED, WARM, REUSED_RESULT, REUSED_OBJECTS)
    reached += (CUDA, DEPENDENT, SHARED, REUSED_STAGES, LEFT_TEXT)
    names = (*FINDINGS, HIDDEN, CAUGHT, GREEN, EXCUSED, TOUCHES, *reached)
    return "\n".join(f"{counts[name]:5}  {name:45}{notes.get(name, '')}".rstrip() for name in names)
