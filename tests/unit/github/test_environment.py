from wheelkiln.github.environment import read_api_url


def test_only_an_unset_address_means_the_public_one(monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "")
    assert read_api_url() == ""
    monkeypatch.delenv("GITHUB_API_URL")
    assert read_api_url() == "https://api.github.com"
