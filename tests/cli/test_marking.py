import csv

from typer.testing import CliRunner

from endorank.cli.studies import app
from endorank.client import Capture
from endorank.store.schema import study_frames
from support.pictures import picture
from support.retention import age, expire


def test_a_study_is_marked_listed_and_unmarked_also_once_it_has_expired(service, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--server", service.address], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    service.admin.stream_study("s", [Capture(index=at, image=picture(at)) for at in range(2)])
    with service.platform.database.write() as sql:  # so that the first frame is no peak
        sql.execute(study_frames.update().filter_by(index=0).values(score=-99))
    age(service, 31)
    expire(service, days=30)
    (sheet := tmp_path / "marks.csv").write_text("kind,first_index,last_index,reason\nexclude,1,1,biopsy")

    assert "Mark 1, by admin: Left out from frame 1 to 1 (biopsy)" in run("mark", "s", sheet)
    assert "1 of 2 frames assessable" in run("mark", "s")
    assert "Pictures deleted: 1." in run("show", "s", "--out", tmp_path)
    assert (tmp_path / "curve.png").exists() and not (tmp_path / "heat-1.png").exists()
    row = next(csv.DictReader((tmp_path / "curve.csv").read_text().splitlines()))
    assert (row["study_id"], row["complete"], row["expired"]) == ("s", "True", "True")
    assert "The study has no marks." in run("mark", "s", "--undo", 1)
