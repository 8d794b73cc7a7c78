from pathlib import Path

from wheelkiln.wrappers.store import fetch, keep

FILES = {"a.ptx": b"code " * 20, "messages": b""}


def test_a_damaged_entry_is_whole_or_absent(settings):
    assert keep(settings, "key", FILES)
    assert fetch(settings, "key") == FILES
    whole = (entry := Path(settings.stages, "key")).read_bytes()
    for place, byte in enumerate(whole):
        flipped = (whole[:place] + bytes([byte ^ mask]) + whole[place + 1 :] for mask in (1, 4, 6, 0x80))
        for damaged in (whole[:place], *flipped):
            entry.write_bytes(damaged)
            assert fetch(settings, "key") in (None, FILES)


def test_an_entry_under_another_key_is_absent(settings):
    keep(settings, "key", FILES)
    Path(settings.stages, "key").rename(Path(settings.stages, "other"))
    assert fetch(settings, "other") is None


def test_a_folder_that_cannot_be_written_stops_no_build(settings):
    Path(settings.stages).touch()
    assert not keep(settings, "key", FILES)
    assert fetch(settings, "key") is None
