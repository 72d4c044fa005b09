"""The bridge's settings and its state folder."""

import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from endorank.errors import InvalidInput
from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings
from endorank.values import explain


def problem_with(file):
    with pytest.raises((InvalidInput, ValidationError)) as caught:
        PacsSettings.load(file)
    return explain(caught.value) if caught.type is ValidationError else str(caught.value)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("quiet_secs: 5", "quiet_secs"),
        ("destination: {ae_title: A, host: h, port: 1, tsl: true}", "destination.tsl"),
        ("devices: [{staton: A, masks: []}]", "staton"),
        ("devices: []\ndevices: []", "devices is set twice"),
        ("ae_title: SEVENTEEN_LETTERS", "ae_title"),
        ("port: [", "line 1"),
    ],
)
def test_a_wrong_setting_is_named(text, named, tmp_path):
    (tmp_path / "pacs.yaml").write_text(text)
    assert named in problem_with(tmp_path / "pacs.yaml")


def test_a_results_link_is_that_of_the_pages(monkeypatch):
    monkeypatch.setenv("ENDORANK_HOST", "::1")
    assert PacsSettings().link("s1") == "http://[::1]:8050/studies/s1"
    assert PacsSettings(web_url="https://pages/").link("s1") == "https://pages/studies/s1"


def test_variables_override_the_file_and_are_checked_too(tmp_path, monkeypatch):
    (file := tmp_path / "pacs.yaml").write_text("port: 104\ndestination: {ae_title: A, host: h, port: 1}")
    monkeypatch.setenv("ENDORANK_PACS_DESTINATION__HOST", "other")
    settings = PacsSettings.load(file)
    assert (settings.port, settings.destination.host, settings.destination.port) == (104, "other", 1)
    monkeypatch.setenv("ENDORANK_PACS_PROT", "1")
    assert "ENDORANK_PACS_PROT" in problem_with(file)


@given(st.lists(st.sampled_from([*"\n :-[]{},&*!?1\0é", "port", "devices", "masks", "source", "state"])))
def test_any_settings_file_is_read_or_explained(tmp_path_factory, parts):
    (file := tmp_path_factory.getbasetemp() / "any.yaml").write_text("".join(parts))
    with suppress(InvalidInput, ValidationError):
        PacsSettings.load(file)


def test_a_newer_ledger_or_a_lost_key_stops_the_bridge(tmp_path):
    assert Ledger(tmp_path / "a").pseudonyms.study("1") != Ledger(tmp_path).pseudonyms.study("1")
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(InvalidInput, match="format 2"):
        Ledger(tmp_path)
    (tmp_path / "pseudonym.key").unlink()
    with pytest.raises(InvalidInput, match="restore"):
        Ledger(tmp_path)
