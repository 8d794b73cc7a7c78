import pytest

from wheelkiln.triage.logs import mask_secrets

SECRET = "s3cr3tS3cr3ts3cr3tS3cr3t"


@pytest.mark.parametrize(
    "template",
    [
        "https://me:{}@example.invalid/a",
        "https://me:a@{}@example.invalid/a",
        "https://me:a/{}@example.invalid/a",
        "git+https://{}@example.invalid/a.git",
        "https://example.invalid/a?x=1&access_token={}&y=2",
        "https://example.invalid/a?X-Amz-Signature={}",
        "https://example.invalid/t/{}/channel",
        "Authorization: Bearer {}",
        "TWINE_PASSWORD={} twine upload",
        "upload --token {}",
        '"api_key": "{}"',
        "ghp_{}",
    ],
)
def test_secrets_are_masked(template):
    masked = mask_secrets(template.format(SECRET))
    assert SECRET not in masked
    assert "***" in masked
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "https://example.invalid:8080/a/b@v1?page=2",
        "error: expected ';' before '}' token",
        "assert token==3",
        "uses: actions/checkout@v4",
    ],
)
def test_other_text_is_kept(text):
    assert mask_secrets(text) == text
