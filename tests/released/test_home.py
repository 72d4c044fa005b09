"""What release 0.1.0 stored opens whole. make_home.py says what its home holds."""

import hashlib
import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic import command, config

from endorank import store
from endorank.client import Capture, Client
from endorank.errors import NotReady
from endorank.frames.cleaning import clean
from endorank.labelling.messages import Kind, PoolImage
from endorank.pacs import ledger
from endorank.pacs.ledger import Ledger
from endorank.settings import Settings
from endorank.store import schema
from endorank.store.database import Database
from endorank.store.objects import Folder, open_objects
from support.pacs import BridgeProcess
from support.servers import eventually, free_port
from support.service import Service

ROW_FIELDS = ["index", "key", "time_seconds", "segment", "score", "uncertainty", "flaw", "error", "grade"]


def copy_to_servers(home, settings):
    """The same rows in a PostgreSQL database of format 0001, and the same objects in a bucket."""
    url = sa.make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
    sqlite = sa.create_engine(f"sqlite:///{home / 'endorank.db'}", poolclass=sa.NullPool)
    with sqlite.connect() as source, sa.create_engine(url, poolclass=sa.NullPool).begin() as target:
        options = config.Config(attributes={"connection": target})
        options.set_main_option("script_location", "endorank.store:migrations")
        command.upgrade(options, "0001")
        tables = sa.MetaData()
        tables.reflect(source, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            rows = [dict(row) for row in source.execute(table.select()).mappings()]
            # PostgreSQL would have refused this day.
            rows = [row for row in rows if row.get("study_id") != "far"]
            if rows:
                target.execute(sa.Table(table.name, sa.MetaData(), autoload_with=target).insert(), rows)
            if "id" in table.c:
                target.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', 1000)")
    folder, bucket = Folder(home / "objects"), open_objects(settings)
    for name in folder.names("v1/"):
        bucket.put(name, folder.get(name))


@pytest.fixture(params=["folder+sqlite", "minio+postgres"])
def stored(request, tmp_path):
    """The released home, not yet opened."""
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="tar")
    home, servers = tmp_path / "home", {}
    if request.param == "minio+postgres":
        servers |= request.getfixturevalue("minio").new_bucket()
        servers |= request.getfixturevalue("postgres").new_database()
        copy_to_servers(home, Settings(**servers))
    return SimpleNamespace(
        settings=Settings(home=home, port=free_port(), drain_seconds=0, **servers),
        facts=json.loads((tmp_path / "facts.json").read_text()),
        inputs=tmp_path / "inputs",
    )


@pytest.fixture
def opened(stored):
    with Service(stored.settings) as service:
        yield service


def dumped(values):
    """Without what has since been added to the description of a model."""
    added = {"grade_names", "grade_warning"}
    exclude = dict.fromkeys(added, True) | {"rounds": {"__all__": {"model": added}}}
    return [value.model_dump(mode="json", exclude=exclude) for value in values]


def test_studies_keep_their_rows_scores_and_frames(stored, opened):
    assert len(stored.facts["studies"]) == 6
    for then in stored.facts["studies"]:
        study_id = then["info"]["study_id"]
        (now,) = dumped([opened.admin.study(study_id)])
        for name in ("study_id", "day", "model_id", "created_at", "complete", "frames_received"):
            assert now["info"][name] == then["info"][name]
        frames = then["curve"]["frames"]
        assert [[frame[name] for name in ROW_FIELDS] for frame in now["curve"]["frames"]] == [
            [frame[name] for name in ROW_FIELDS] for frame in frames
        ]
        assert [clean(opened.admin.frame_png(study_id, frame["index"])).key for frame in frames] == [
            frame["key"] for frame in frames
        ]
        # The release scored in bfloat16, and this machine may not.
        assert [frame.score for frame in opened.admin.rescore(study_id).curve.frames] == pytest.approx(
            [frame["score"] for frame in frames], abs=0.1
        )


def test_the_campaign_its_answers_its_models_and_its_users_are_there(stored, opened):
    facts, admin = stored.facts, opened.admin
    assert dumped(admin.export_answers(Kind.PAIR) + admin.export_answers(Kind.GRADE)) == facts["answers"]
    assert dumped(admin.models()) == facts["models"]
    (standing,) = dumped([admin.campaign()])
    assert standing["plan"]["recipe"].pop("gate_views") > 0  # its later rounds get a gate
    assert standing["plan"]["recipe"].pop("int8")
    assert standing["plan"]["recipe"].pop("rim")
    for name in ("plan", "rounds", "cost", "agreement"):
        assert standing[name] == facts["campaign"][0][name]
    for split in ("training", "validation", "test"):
        assert standing["pool"][split] == facts["campaign"][0]["pool"][split]
    assert Client(token=facts["tokens"]["rater-1"], settings=stored.settings).lease().remaining == 4

    events = dumped(admin.audit_events())
    for then, now in zip(facts["audit"], events[: len(facts["audit"])], strict=True):
        if then["action"] == "deleted patient":
            then["subject"] = opened.platform.digests.patient("5550123")
        assert now == then


def test_no_unkeyed_hash_of_a_patient_is_left_and_the_audit_log_is_still_guarded(stored, opened):
    ids = ["5550123", "42", "P-0"]
    unkeyed = [hashlib.sha256(f"patient {id}".encode()).hexdigest()[:32] for id in ids]
    with opened.platform.database.read() as sql:
        left = repr([sql.execute(table.select()).all() for table in schema.metadata.sorted_tables])
    if not stored.settings.database_url:
        left += str([file.read_bytes() for file in stored.settings.home.glob("endorank.db*")])
    assert [digest for digest in unkeyed if digest in left] == []
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), opened.platform.database.write() as sql:
        sql.execute(schema.audit.update().values(user="another"))


def test_patients_are_still_found_and_a_study_is_no_longer_its_namesake(opened):
    def deleted(erased):
        return erased.studies, erased.frames

    assert deleted(opened.admin.delete_patient("42")) == (
        0,
        0,
    )  # the unfinished study has the three frames too
    assert opened.admin.campaign().pool.training == 9
    assert deleted(opened.admin.delete_patientless_study("42")) == (1, 1)
    assert opened.admin.delete_patient("P-0").studies == 2


def test_listings_work_again_and_show_todays_worst_scores(stored, opened):
    (then,) = [study for study in stored.facts["studies"] if study["info"]["study_id"] == "patchy"]
    now = opened.admin.study("patchy").curve.summary
    assert (then["curve"]["summary"]["worst_grade"], now.worst_grade) == (0, 3)
    listed = eventually(
        lambda: {info.study_id: info for info in opened.admin.studies()}["patchy"].worst_score
    )
    assert listed == now.worst_score


def test_a_migration_without_the_services_objects_changes_nothing(stored, tmp_path):
    elsewhere = stored.settings.model_copy(update={"s3_url": None, "objects_folder": tmp_path / "empty"})
    with pytest.raises(NotReady, match="all of the service's storage settings"):
        Database(elsewhere)
    with Service(stored.settings) as service:
        assert service.admin.delete_patient("P-0").studies == 2


def test_a_later_ledger_format_is_reached_by_steps(stored, monkeypatch):
    step = ("UPDATE studies SET why = 'upgraded'",)
    monkeypatch.setattr(ledger, "UPGRADES", [*ledger.UPGRADES, step])
    assert [entry.why for entry in Ledger(stored.settings.home / "pacs").entries()] == ["upgraded"] * 2


def test_an_unfinished_study_is_resumed_with_the_same_files(stored, opened):
    names = ["4.jpg", "profile.png", "deep.png", "writing.png", "5.jpg"]
    sent = [Capture(index=at, image=(stored.inputs / name).read_bytes()) for at, name in enumerate(names)]
    before = opened.admin.study("unfinished").curve.frames
    study = opened.admin.stream_study("unfinished", sent, patient_id="P-2")
    assert (study.info.complete, study.info.frames_received) == (True, 5)
    assert [frame.key for frame in study.curve.frames[:4]] == [frame.key for frame in before]


def test_answers_find_the_frames_that_were_stored_and_are_not_doubled(stored, opened):
    result = opened.run("answers", "import", stored.inputs / "answers.csv")
    assert "Added 0 answers; 2 were there already" in result.stdout


def test_the_bridge_revises_the_study_that_it_remembers_and_scores_the_one_in_its_spool(
    stored, opened, tmp_path
):
    state = stored.settings.home / "pacs"
    assert dumped(Ledger(state).entries()) == stored.facts["ledger"]
    bridge = BridgeProcess(tmp_path, stored.settings.port, stored.facts["tokens"]["bridge"])
    bridge.state = state
    try:
        bridge.start(state=str(state))
        bridge.send(stored.inputs / "delivered.dcm")
        patient = bridge.score().patient
        outcomes = {entry.why for entry in bridge.ledger.entries()}
    finally:
        bridge.kill()
    assert outcomes == {f"revision {number} scored; no destination is set" for number in (1, 2)}
    by_day = {info.day: opened.admin.study(info.study_id) for info in opened.admin.studies(patient)}
    assert by_day.keys() == {0, 30}
    assert by_day[0].curve.frames[0].key == stored.facts["studies"][0]["curve"]["frames"][0]["key"]


def test_the_released_migration_is_never_edited():
    file = Path(store.__file__).with_name("migrations") / "versions" / "0001_tables.py"
    assert hashlib.sha256(file.read_bytes()).hexdigest()[:16] == "c8dfce38e7df0101"


def test_the_command_resumes_it_too(stored, opened):
    files = [stored.inputs / name for name in ("4.jpg", "profile.png", "deep.png", "writing.png", "5.jpg")]
    assert "5 frames" in opened.run("score", *files, "--study-id", "unfinished").stdout
    assert opened.admin.study("unfinished").info.complete


def test_importing_the_same_files_does_not_double_the_pool(stored, opened, tmp_path):
    """Under another patient's name, so that they are not turned away as near-duplicates."""
    files = [stored.inputs / name for name in ("profile.png", "deep.png", "writing.png")]
    before = opened.admin.campaign().pool
    results = list(opened.admin.import_frames(PoolImage(image=file.read_bytes()) for file in files))
    assert [result.outcome for result in results] == ["already_there"] * 3
    assert results[-1].key != clean(files[-1].read_bytes()).key  # its writing is now blanked

    (sheet := tmp_path / "again.csv").write_text(
        "path,patient_id\n" + "".join(f"{one},new\n" for one in files)
    )
    opened.run("import", sheet)
    assert opened.admin.campaign().pool == before
