"""The procedures of docs/operation.md: the database first, then the objects."""

import shutil
import sqlite3
import subprocess
from datetime import date

from endorank.campaign.values import Plan
from endorank.media.header import header_of
from endorank.pacs.ledger import Ledger
from endorank.settings import Settings
from support.dicom import instance, mucosa
from support.pictures import TINY, captures
from support.raters import answer_all, fill_pool, trained
from support.servers import free_port, program
from support.service import Service


def rclone(bucket, *arguments):
    remote = {
        "TYPE": "s3",
        "PROVIDER": "Minio",
        "ENDPOINT": bucket.s3_url,
        "ACCESS_KEY_ID": bucket.s3_access_key,
    }
    remote["SECRET_ACCESS_KEY"] = bucket.s3_secret_key.get_secret_value()
    subprocess.run(
        [program("rclone"), "--config=", *arguments],
        env={f"RCLONE_CONFIG_STORE_{k}": v for k, v in remote.items()},
        check=True,
    )


def test_a_backup_of_a_running_service_restores_whole(any_service, drawn_data, tmp_path, request):
    admin, old, copy = any_service.admin, any_service.settings, tmp_path / "copy"
    study = admin.stream_study("study", captures(3))
    grades = fill_pool(admin, drawn_data)
    admin.start_campaign(Plan(r=20, k=1, recipe=TINY, test_pairs=4, validation_grades=0))
    answer_all(admin, grades)

    copy.mkdir()
    servers = {}
    if old.s3_url:
        servers = (
            request.getfixturevalue("minio").new_bucket() | request.getfixturevalue("postgres").new_database()
        )
        subprocess.run(
            [
                program("pg_dump"),
                "--format=custom",
                "--file",
                copy / "dump",
                old.database_url.get_secret_value(),
            ],
            check=True,
        )
        rclone(old, "copy", f"store:{old.s3_bucket}", copy / "bucket")
        subprocess.run(
            [program("pg_restore"), "--no-owner", "--dbname", servers["database_url"], copy / "dump"],
            check=True,
        )
        rclone(old, "copy", copy / "bucket", f"store:{servers['s3_bucket']}")
    else:
        sqlite3.connect(old.home / "endorank.db").backup(sqlite3.connect(copy / "endorank.db"))
        shutil.copytree(old.home / "objects", copy / "objects")
    shutil.copy(old.admin_token_file, copy)

    with Service(Settings(home=copy, port=free_port(), drain_seconds=0, **servers)) as restored:
        assert restored.admin.study("study") == study
        assert restored.admin.frame_png("study", 2) == admin.frame_png("study", 2)
        assert (restored.admin.export_answers(), restored.admin.campaign()) == (
            admin.export_answers(),
            admin.campaign(),
        )
        assert trained(restored.admin).model.training_pairs == admin.campaign().cost.training_pairs


def test_a_restored_bridge_folder_gives_the_same_pseudonyms_and_days(tmp_path):
    header, ledger = header_of(instance(mucosa(0))), Ledger(tmp_path / "pacs")
    ledger.day(patient := ledger.pseudonyms.patient(header), date(2026, 1, 1))
    restored = Ledger(shutil.copytree(tmp_path / "pacs", tmp_path / "copy"))
    assert (restored.pseudonyms.patient(header), restored.day(patient, date(2026, 1, 31))) == (patient, 30)
    assert Ledger(tmp_path / "new").pseudonyms.patient(header) != patient
