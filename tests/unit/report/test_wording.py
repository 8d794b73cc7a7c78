import pytest

from wheelkiln.report.wording import quote
from wheelkiln.triage.failure import Failure


@pytest.mark.parametrize("marker", ["", "##[error]", "[wheelkiln] error: "])
def test_a_quote_drops_the_marker(marker):
    assert quote(Failure(text=f"{marker}no wheel", line=1, category="error", identity="a")) == "no wheel"
