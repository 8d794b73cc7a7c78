"""Limits, outages and bad input."""

import time
from pathlib import Path

import pytest
from e2e.github.description import find_operation
from e2e.github.hub import BASE, HEAD, as_runner_log
from e2e.github.server import HANG_UP, TOKEN, Reply, refusal
from jsonschema import ValidationError
from unit.triage.runs import COMPILE, NETWORK

JOBS = "list_jobs_for_workflow_run"
SECONDARY = "You have exceeded a secondary rate limit"


@pytest.fixture(autouse=True)
def new_failure(hub):
    hub.add_job(hub.add_run(BASE, conclusion="success"), "build")
    hub.add_job(hub.add_run(HEAD), "build", COMPILE)


@pytest.mark.parametrize(
    ("faults", "seconds"),
    [
        ([refusal(429, retry_after=7)], [7]),
        ([refusal(403, retry_after=7, x_ratelimit_remaining=0, x_ratelimit_reset=2**32)], [7]),
        ([refusal(403, SECONDARY), refusal(403, SECONDARY), refusal(429)], [60, 120, 240]),
        ([refusal(500), Reply(503, b"<html>"), HANG_UP], [1, 2, 4]),
    ],
)
def test_the_client_waits_as_told_and_carries_on(service, judged, waits, faults, seconds):
    service.before[JOBS] += faults
    assert judged().verdicts == {"CI / build": "new"}
    assert waits == seconds


def test_a_spent_limit_is_waited_out_until_its_reset(service, judged, waits):
    service.before[JOBS].append(refusal(403, x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 200))
    assert judged().gate == "fail"
    assert waits == [pytest.approx(200, abs=30)]


@pytest.mark.parametrize(
    "operation", [JOBS, "download_job_logs_for_workflow_run", "compare_commits_with_basehead", "get_content"]
)
@pytest.mark.parametrize("faults", [[refusal(429, retry_after=3000)], [refusal(403, SECONDARY)] * 4])
def test_a_lasting_limit_ends_all_requests(hub, service, bot, operation, faults):
    service.before[operation] += faults
    result = bot("--pr", "1")
    assert (result.status, hub.comments, service.calls[-1]) == (1, [], operation)
    assert "rate limit is reached; try again in" in result.err


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (refusal(500, f"No luck with {TOKEN}\n::error::x"), "500 No luck with ***"),
        (Reply(200, b"<html>"), "did not answer with JSON"),
        (Reply(200, b'{"jobs": 3}'), "did not answer with a list"),
        (Reply(200, b'{"jobs": [{}]}'), "did not answer as GitHub's API does"),
        (Reply(301, headers={"Location": "/repositories/42"}), "was the repository renamed?"),
    ],
)
def test_without_the_heads_jobs_nothing_is_posted(hub, service, bot, fault, words):
    service.before[JOBS] += [fault] * 4
    result = bot("--pr", "1")
    assert (result.status, hub.comments) == (1, [])
    assert words in result.err
    assert "::error" not in result.err


def test_a_next_page_on_another_host_is_not_followed(hub, service, bot):
    link = {"Link": f'<{service.storage_url}/1>; rel="next"'}
    service.before[JOBS].append(Reply(200, b'{"jobs": []}', link))
    assert "on another host" in bot("--pr", "1").err
    assert hub.comments == []


@pytest.mark.parametrize("fault", [refusal(503), Reply(200, as_runner_log(NETWORK).encode(), {"Content-Length": 9999})])
def test_a_broken_download_starts_again_at_the_api(service, judged, fault):
    service.before["storage"].append(fault)
    assert [cause["text"] for cause in judged().causes] == [COMPILE]
    assert service.calls.count("download_job_logs_for_workflow_run") == 2


def test_an_outage_is_not_remembered(hub, service, bot):
    service.before["storage"] += [HANG_UP] * 4
    bot("--pr", "1")
    assert "state=waiting" in hub.comments[0]["body"]
    bot("--pr", "1")
    assert "state=settled" in hub.comments[0]["body"]
    assert "read_rows" in hub.comments[0]["body"]


def test_the_token_is_not_in_the_cache(bot):
    bot("--pr", "1")
    kept = [path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()]
    assert kept
    assert not any(TOKEN.encode() in data for data in kept)


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["--pr", "9"], {}, "check --repo and --pr"),
        (["--pr", "1", "--repo", "octo/.."], {}, "write OWNER/NAME"),
        ([], {}, "give --pr N"),
        (["--pr", "1"], {"GITHUB_REPOSITORY": ""}, "give --repo"),
        (["--pr", "1"], {"GITHUB_API_URL": ""}, "http or https"),
        (["--pr", "1"], {"GITHUB_API_URL": "/no/scheme"}, "http or https"),
        (["--pr", "1"], {"GITHUB_TOKEN": ""}, "only --print works"),
        (["--pr", "1"], {"GITHUB_TOKEN": "expired"}, "does not accept GITHUB_TOKEN"),
        (["--pr", "1"], {"GITHUB_TOKEN": f"{TOKEN}\nmore"}, "characters that no token has"),
        ([], {"GITHUB_EVENT_PATH": "absent.json"}, "cannot read absent.json"),
    ],
)
def test_bad_input_is_explained(bot, monkeypatch, arguments, environment, words):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    result = bot(*arguments)
    assert result.status == 2
    assert words in result.err


def test_the_description_refuses_what_github_would_not_say_or_take():
    jobs = find_operation("GET", "/repos/octo/demo/actions/runs/1/jobs")
    with pytest.raises(ValidationError):
        jobs.reply(200, {"jobs": [{"conclusion": "exploded"}]})
    with pytest.raises(ValidationError):
        jobs.reply(200, {"jobs": [{"name": None}]})
    with pytest.raises(AssertionError, match="needs"):
        jobs.reply(200, {"jobs": [{"needs": []}]})
    with pytest.raises(ValidationError):
        jobs.check_request({"filter": "every"}, None)
    with pytest.raises(ValidationError):
        find_operation("POST", "/repos/octo/demo/issues/1/comments").check_request({}, {"text": "Hello"})
