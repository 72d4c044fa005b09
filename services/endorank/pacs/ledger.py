"""The bridge's memory, in SQLite, shared by the running bridge and the commands beside it."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import date
from pathlib import Path

from endorank.errors import InvalidInput, Unavailable
from endorank.media.header import Header
from endorank.pacs.pseudonyms import LEDGER_FILE, Pseudonyms
from endorank.pacs.records import PacsStudy, Revision, State
from endorank.store.durable import locked
from endorank.store.sqlite import prepare_database_file

# studies     a row for each study of the PACS, as `PacsStudy` describes
# revisions   each `Revision` of a study, as JSON
# results     the UIDs of the objects that we made, to know them if they come back
# awaited     the instances that a pull listed, until they arrive
# skipped     why an object was not kept, under a digest of its UID
# imported    the pseudonyms that `endorank import` gave
# first_days  the date from which each patient's days are counted
_FORMAT_1 = (
    """CREATE TABLE studies (
        study TEXT PRIMARY KEY, study_uid TEXT, accession TEXT DEFAULT '', patient_id TEXT DEFAULT '',
        patient TEXT DEFAULT '', state TEXT, why TEXT, due REAL, attempts INT DEFAULT 0, changes INT DEFAULT 0)""",
    "CREATE TABLE revisions (study TEXT, number INT, body TEXT, PRIMARY KEY (study, number))",
    "CREATE TABLE results (uid TEXT PRIMARY KEY)",
    "CREATE TABLE awaited (uid TEXT PRIMARY KEY, study TEXT)",
    "CREATE TABLE skipped (uid TEXT PRIMARY KEY, why TEXT)",
    "CREATE TABLE imported (patient_id TEXT, patient TEXT, PRIMARY KEY (patient_id, patient))",
    "CREATE TABLE first_days (patient TEXT PRIMARY KEY, day INT)",
    "CREATE INDEX due_studies ON studies (state, due)",
)
# The statements that lead to each format from the one before. A released step is never edited.
UPGRADES: list[tuple[str, ...]] = [_FORMAT_1]


class Ledger:
    """Which studies have arrived, when each is due, and what was scored and sent for it.

    A `study` or a `patient` is a pseudonym. `spool` and `sweep` add and delete a study's files, and are run
    inside the transaction, so that the ledger and the spool cannot disagree.
    """

    def __init__(self, state: Path) -> None:
        self.pseudonyms = Pseudonyms(state)
        self._file = state / LEDGER_FILE
        prepare_database_file(self._file)
        self._upgrade()

    def _upgrade(self) -> None:
        """Bring the ledger to this release's format, wholly or not at all. A new one has format 0."""
        with self._transaction() as sql:
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if version > len(UPGRADES):
                raise InvalidInput(f"{self._file} has format {version}, from a later release of endorank")
            for number, statements in enumerate(UPGRADES[version:], start=version + 1):
                for statement in statements:
                    sql.execute(statement)
                sql.execute(f"PRAGMA user_version = {number}")

    # Arrivals

    def arrive(self, header: Header, quiet_seconds: float, spool: Callable[[str], object]) -> None:
        """Note an image's arrival, which makes its study due once `quiet_seconds` pass without another.

        `spool` runs under the ledger's lock, so that `finish` cannot sweep the new file away.
        """
        with self._transaction() as sql:
            study = self._schedule(sql, header.study_uid, quiet_seconds, "for more images")
            sql.execute(
                "UPDATE studies SET accession = ?, patient_id = ?, patient = ? WHERE study = ?",
                (header.accession, header.patient_id, self.pseudonyms.patient(header), study),
            )
            sql.execute("DELETE FROM awaited WHERE uid = ?", (header.uid,))
            spool(study)

    def skip(self, uid: str, why: str) -> None:
        """Note an object that is not kept. No pull waits for it any longer."""
        with self._transaction() as sql:
            sql.execute("REPLACE INTO skipped VALUES (?, ?)", (self.pseudonyms.of(uid), why))
            sql.execute("DELETE FROM awaited WHERE uid = ?", (uid,))

    def is_result(self, uid: str) -> bool:
        """Whether the bridge itself made the object with this UID."""
        return bool(self._rows("SELECT 1 FROM results WHERE uid = ?", uid))

    def expect(self, study_uid: str, accession: str, uids: Iterable[str], quiet_seconds: float) -> str:
        """Note the instances of a pull, all of which must arrive before the study is scored.

        Returns the study's pseudonym.
        """
        with self._transaction() as sql:
            study = self._schedule(sql, study_uid, quiet_seconds, "for the PACS to send it")
            sql.execute("UPDATE studies SET accession = ? WHERE study = ?", (accession, study))
            sql.execute("DELETE FROM awaited WHERE study = ?", (study,))
            sql.executemany("REPLACE INTO awaited VALUES (?, ?)", [(uid, study) for uid in uids])
        return study

    def missing(self, study: str) -> int:
        """How many instances of a pull have not arrived."""
        return len(self._rows("SELECT 1 FROM awaited WHERE study = ?", study))

    def request(self, study_uid: str) -> None:
        """Make a study due now."""
        with self._transaction() as sql:
            self._schedule(sql, study_uid, 0, "for its turn")

    def note_import(self, patient_id: str, patient: str) -> None:
        self._rows("REPLACE INTO imported VALUES (?, ?)", patient_id, patient)

    # Work

    def working(self) -> AbstractContextManager[None]:
        """A lock, held while a study is scored and while a patient is deleted, so that neither undoes the other."""
        return locked(self._file.with_name("work.lock"))

    def take_due(self) -> PacsStudy | None:
        """Begin an attempt at the next study that is due, if any is.

        The attempt is counted first, so that a study that crashes the bridge is given up too.
        """
        due = "SELECT study FROM studies WHERE state = 'waiting' AND due <= ? ORDER BY attempts, due LIMIT 1"
        rows = self._rows(
            f"UPDATE studies SET attempts = attempts + 1, why = 'in progress' WHERE study = ({due}) RETURNING *",
            time.time(),
        )
        return PacsStudy(**rows[0]) if rows else None

    def finish(
        self,
        entry: PacsStudy,
        state: State,
        why: str,
        delay: float = 0,
        sweep: Callable[[], object] = lambda: None,
    ) -> None:
        """Record how an attempt ended, unless more has arrived since it began: it is then due again."""
        with self._transaction() as sql:
            updated = sql.execute(
                "UPDATE studies SET state = ?, why = ?, due = ? WHERE study = ? AND changes = ?",
                (state, why, time.time() + delay, entry.study, entry.changes),
            )
            if updated.rowcount:
                sweep()

    def discard(self, entry: PacsStudy, sweep: Callable[[], object]) -> None:
        """Give a study up, and mark it as done."""
        with self._transaction() as sql:
            sql.execute("DELETE FROM awaited WHERE study = ?", (entry.study,))
            sql.execute(
                "UPDATE studies SET state = 'done', why = 'discarded', changes = changes + 1 WHERE study = ?",
                (entry.study,),
            )
            sweep()

    def day(self, patient: str, study_date: date) -> int:
        """A date as the number of days since the first of the patient's studies that was scored."""
        self._rows("INSERT OR IGNORE INTO first_days VALUES (?, ?)", patient, study_date.toordinal())
        first = self._rows("SELECT day FROM first_days WHERE patient = ?", patient)[0]
        return study_date.toordinal() - first["day"]

    def save(self, study: str, revision: Revision) -> None:
        with self._transaction() as sql:
            sql.execute("UPDATE studies SET patient = ? WHERE study = ?", (revision.patient, study))
            sql.execute(
                "REPLACE INTO revisions VALUES (?, ?, ?)",
                (study, revision.number, revision.model_dump_json()),
            )
            sql.execute("REPLACE INTO results VALUES (?), (?)", (revision.report_uid, revision.picture_uid))

    def delete_patient(self, patient: str, sweep: Callable[[str], object]) -> int:
        """Forget a patient, and give each of their studies to `sweep`. Returns the number of studies."""
        with self._transaction() as sql:
            rows = sql.execute("DELETE FROM studies WHERE patient = ? RETURNING study", (patient,)).fetchall()
            # An early revision can be this patient's, in a study that was corrected to another's.
            gone = "study NOT IN (SELECT study FROM studies)"
            theirs = f"{gone} OR json_extract(body, '$.patient') = ?"
            deleted = sql.execute(f"DELETE FROM revisions WHERE {theirs} RETURNING body", (patient,))
            for (body,) in deleted.fetchall():
                revision = Revision.model_validate_json(body)
                sql.execute(
                    "DELETE FROM results WHERE uid IN (?, ?)", (revision.report_uid, revision.picture_uid)
                )
            sql.execute(f"DELETE FROM awaited WHERE {gone}")
            for table in ("imported", "first_days"):
                sql.execute(f"DELETE FROM {table} WHERE patient = ?", (patient,))
            for (study,) in rows:
                sweep(study)
        return len(rows)

    # Questions

    def revisions(self, study: str) -> list[Revision]:
        """A study's revisions, oldest first."""
        rows = self._rows("SELECT body FROM revisions WHERE study = ? ORDER BY number", study)
        return [Revision.model_validate_json(row["body"]) for row in rows]

    def entries(self) -> list[PacsStudy]:
        return [PacsStudy(**row) for row in self._rows("SELECT * FROM studies ORDER BY due DESC")]

    def find(self, name: str) -> list[PacsStudy]:
        """The studies that have this UID, accession number, patient id or pseudonym."""
        query = (
            "SELECT * FROM studies WHERE ? IN (study, study_uid, accession, patient_id, patient) ORDER BY due"
        )
        wanted = name.strip() or None  # NULL matches nothing, where "" would match each empty field
        return [PacsStudy(**row) for row in self._rows(query, wanted)]

    def imported(self, name: str) -> list[tuple[str, str]]:
        """The patient id and pseudonym of each match among the patients that `import` has sent."""
        rows = self._rows("SELECT * FROM imported WHERE ? IN (patient_id, patient)", name.strip())
        return [(row["patient_id"], row["patient"]) for row in rows]

    def skipped(self) -> dict[str, int]:
        """How many objects were skipped for each reason."""
        rows = self._rows("SELECT why, count(*) AS objects FROM skipped GROUP BY why")
        return {row["why"]: row["objects"] for row in rows}

    def _schedule(self, sql: sqlite3.Connection, study_uid: str, delay: float, why: str) -> str:
        """Make a study, new or known, due after `delay` seconds. Returns its pseudonym."""
        study = self.pseudonyms.study(study_uid)
        sql.execute("INSERT OR IGNORE INTO studies (study, study_uid) VALUES (?, ?)", (study, study_uid))
        sql.execute(
            "UPDATE studies SET state = 'waiting', why = ?, due = ?, attempts = 0, changes = changes + 1 "
            "WHERE study = ?",
            (why, time.time() + delay, study),
        )
        return study

    def _rows(self, statement: str, *values: object) -> list[sqlite3.Row]:
        """Run one statement in a transaction of its own."""
        with self._transaction() as sql:
            return sql.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, timeout=60, isolation_level=None)) as sql, sql:
                sql.row_factory = sqlite3.Row
                sql.execute("PRAGMA synchronous = EXTRA")  # a commit is durable only once its journal is gone
                sql.execute("PRAGMA secure_delete = ON")
                sql.execute("BEGIN IMMEDIATE")
                yield sql
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"the ledger {self._file} cannot be used: {error}") from None
