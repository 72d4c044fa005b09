"""The procedures of docs/operation.md: the database first, then the objects."""

import os
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

from endorank.campaign.plan import Plan
from endorank.media.header import header_of
from endorank.pacs.ledger import Ledger
from endorank.settings import Settings
from support.dicom import instance, mucosa
from support.pictures import TINY, captures
from support.raters import answer_all, fill_pool, trained
from support.servers import free_port, program
from support.service import Service


def rclone_remote(settings):
    """The variables that give rclone a remote named `store`."""
    program("rclone")
    remote = {
        "TYPE": "s3",
        "PROVIDER": "Minio",
        "ENDPOINT": settings.s3_url,
        "ACCESS_KEY_ID": settings.s3_access_key,
        "SECRET_ACCESS_KEY": settings.s3_secret_key.get_secret_value(),
    }
    return {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()} | {"RCLONE_CONFIG": ""}


def run_documented(command, folder, variables):
    """Runs the block of the manual that has this command."""
    program(command)
    manual = (Path(__file__).parents[2] / "docs" / "operation.md").read_text()
    (block,) = [block for block in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL) if command in block]
    subprocess.run(["bash", "-ec", block], cwd=folder, env=variables, umask=0o022, check=True)


def test_a_backup_of_a_running_service_restores_whole(any_service, drawn_data, tmp_path, request):
    admin, old, copy = any_service.admin, any_service.settings, tmp_path / "backup"
    study = admin.stream_study("study", captures(3))
    grades = fill_pool(admin, drawn_data)
    admin.start_campaign(Plan(r=20, k=1, recipe=TINY, test_pairs=4, validation_grades=0))
    answer_all(admin, grades)

    servers = {}
    variables = {"ENDORANK_HOME": old.home, "PATH": os.environ["PATH"]}
    if old.s3_url:
        servers |= request.getfixturevalue("minio").new_bucket()
        servers |= request.getfixturevalue("postgres").new_database()
        variables |= rclone_remote(old) | {"ENDORANK_DATABASE_URL": old.database_url.get_secret_value()}
        run_documented("pg_dump", tmp_path, variables | {"ENDORANK_S3_BUCKET": old.s3_bucket})
        restoring = {
            "ENDORANK_DATABASE_URL": servers["database_url"],
            "ENDORANK_S3_BUCKET": servers["s3_bucket"],
        }
        run_documented("pg_restore", tmp_path, variables | restoring)
        shutil.copy(old.admin_token_file, copy)
    else:
        run_documented("sqlite3", tmp_path, variables)
    assert [file for file in [copy, *copy.rglob("*")] if file.stat().st_mode & 0o077] == []

    with Service(Settings(home=copy, port=free_port(), drain_seconds=0, **servers)) as restored:
        assert restored.admin.study("study") == study
        assert restored.admin.frame_png("study", 2) == admin.frame_png("study", 2)
        assert (restored.admin.export_answers(), restored.admin.campaign()) == (
            admin.export_answers(),
            admin.campaign(),
        )
        assert trained(restored.admin).model.training_pairs == admin.campaign().cost.training_pairs
        assert restored.admin.delete_patient("synthetic-0").frames == 4


def test_a_restored_bridge_folder_gives_the_same_pseudonyms_and_days(tmp_path):
    header, ledger = header_of(instance(mucosa(0))), Ledger(tmp_path / "pacs")
    ledger.day(patient := ledger.pseudonyms.patient(header), date(2026, 1, 1))
    restored = Ledger(shutil.copytree(tmp_path / "pacs", tmp_path / "copy"))
    assert (restored.pseudonyms.patient(header), restored.day(patient, date(2026, 1, 31))) == (patient, 30)
    assert Ledger(tmp_path / "new").pseudonyms.patient(header) != patient
