"""Builds each part and hands it the others that it needs."""

from endorank.access.users import Users
from endorank.campaign.campaign import Campaign, current_plan
from endorank.campaign.choosing import Chooser
from endorank.campaign.plan import Plan
from endorank.erasure import Eraser
from endorank.labelling.answers import Answers
from endorank.labelling.messages import Imported, Outcome
from endorank.labelling.pool import Pool
from endorank.labelling.queue import Queue
from endorank.ranker.model import ModelStore
from endorank.registry.registry import Registry
from endorank.scoring.scores import ScoringBackend
from endorank.scoring.stored import StoredScores
from endorank.selection.strategies import Selector, select
from endorank.settings import Settings
from endorank.store.database import Database
from endorank.store.digests import Digests
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.studies.marks import with_marks
from endorank.studies.operations import Studies
from endorank.studies.stored import numbered_study
from endorank.training.jobs import Jobs, Trainer


class Platform:
    """Every part of the product, over one database and one object store.

    Scoring, selection and training are given: Ray Serve deployments, or code in this process.
    """

    def __init__(
        self, settings: Settings, scoring: ScoringBackend, selector: Selector, trainer: Trainer
    ) -> None:
        self.settings = settings
        self.scoring = scoring
        self.database = Database(settings)
        self.objects = open_objects(settings)
        self.frames = FrameStore(self.objects)
        self.models = ModelStore(self.objects)
        self.digests = Digests(self.database, self.objects)
        self.scores = StoredScores(scoring, self.objects)

        self.users = Users(self.database)
        self.eraser = Eraser(self.database, self.objects, self.digests)
        self.pool = Pool(settings, self.database, self.frames, self.digests)
        self.answers = Answers(self.database)
        self.queue = Queue(self.database, self.frames, lambda: current_plan(self.database) or Plan())
        self.registry = Registry(self.database, self.models, self.answers, scoring, self.scores)
        self.campaign = Campaign(
            database=self.database,
            pool=self.pool,
            answers=self.answers,
            chooser=Chooser(self.pool, self.answers, self.scores, selector),
            jobs=Jobs(self.objects),
            train=trainer,
            registry=self.registry,
        )
        self.studies = Studies(
            settings=settings,
            database=self.database,
            digests=self.digests,
            frames=self.frames,
            models=self.models,
            scoring=scoring,
            stored_scores=self.scores,
            served_model=self.registry.served_id,
        )

    @classmethod
    def in_process(cls, settings: Settings) -> "Platform":
        """The whole product in this process, with no Ray: for simulations, notebooks and tests."""
        from endorank.scoring.service import ScoringService  # these two import torch
        from endorank.training.worker import run_job

        scoring = ScoringService(ModelStore(open_objects(settings)))
        return cls(settings, scoring, select, lambda job_id: run_job(job_id, settings))

    def pool_study(self, study_id: str, cap: int, by: str) -> list[Imported]:
        """Add a stored study's assessable frames to the pool, as far as it still has them."""
        study, rows, marks = self.studies.stored.read(study_id)
        assessable = [row for row in with_marks(rows, marks) if row.assessable]
        keys = [row.key for row in assessable if row.key and not row.expired]
        expired = [Imported(outcome=Outcome.EXPIRED, key=row.key) for row in assessable if row.expired]
        plain = self.models.card(study.model_id).preprocessing.plain_images
        patient = self.digests.patient(study.patient_id) if study.patient_id else self.digests.study(study_id)
        results = self.pool.add_stored(
            keys, patient, plain, cap, by, lambda sql: numbered_study(sql, study.id)
        )
        return results + expired
