"""The round, written once. Live and simulated campaigns differ only in the parts that they give it."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.campaign.choosing import Chooser
from endorank.campaign.messages import Stage
from endorank.campaign.plan import Plan
from endorank.errors import EndorankError, NotReady, Unavailable
from endorank.labelling.answers import Answers
from endorank.labelling.pool import Pool
from endorank.labelling.questions import ask, tally
from endorank.registry import lineage
from endorank.registry.registry import Registry
from endorank.store.database import Database, Lock
from endorank.store.schema import rounds
from endorank.training.jobs import Job, Jobs, Trainer

log = logging.getLogger(__name__)

_LATEST = rounds.select().order_by(rounds.c.number.desc()).limit(1)


def current_plan(database: Database) -> Plan | None:
    with database.read() as sql:
        latest = sql.execute(_LATEST).first()
    return Plan(**latest.plan) if latest else None


@dataclass(frozen=True)
class Campaign:
    """Runs the rounds. Each collects answers, trains on all so far, and chooses the next round's questions.

    All state is stored, so any step can be cut off and repeated.
    """

    database: Database
    pool: Pool
    answers: Answers
    chooser: Chooser
    jobs: Jobs
    train: Trainer
    registry: Registry

    def start(self, plan: Plan, by: str) -> None:
        """Queue round 0; or, once begun, follow this plan from here on."""
        if self.pool.size().training < 2:
            raise NotReady("the pool needs at least two training frames; import some first")
        with self.database.write(Lock.LABELLING) as sql:
            latest = sql.execute(_LATEST).first()
            if latest:
                if latest.stage == Stage.TRAINING:
                    raise NotReady("the plan cannot change during training; wait, or cancel it")
                # A finished campaign goes on from its last model if the new plan has more rounds.
                extended = latest.stage == Stage.DONE and plan.k > latest.number
                stage = Stage.TRAINING if extended else latest.stage
                _update(sql, latest, plan=plan.model_dump(mode="json"), stage=stage)
            outline = f"r={plan.r:g} s={plan.s:g} K={plan.k} {plan.selection.strategy}"
            record(sql, by, "planned campaign", outline)
        if latest is None:
            self._open_round(plan, number=0, model_id=None)

    def next_round(self, by: str, *, force: bool = False) -> None:
        """Ask for training, which `work` then does."""
        has_only_ties = all(pair.is_tie for pair in self.answers.training_pairs())
        with self.database.write(Lock.LABELLING) as sql:
            latest = sql.execute(_LATEST).first()
            if latest is None or latest.stage == Stage.DONE:
                raise NotReady(
                    "the plan has no round left; start a campaign, or start it again with a larger K"
                )
            if latest.stage == Stage.TRAINING:
                return
            waiting = sum(group.size for group in tally(sql) if group.open and group.round == latest.number)
            if waiting and not force:
                raise NotReady.unless_forced(f"{waiting} questions are still open")
            if has_only_ties:
                raise NotReady("no rater has yet found one training frame worse than another")
            _update(sql, latest, stage=Stage.TRAINING, job_id=None, model_id=None, error=None)
            record(sql, by, "started training", latest.number)

    def cancel(self, by: str) -> None:
        """Stop training. The round goes back to collecting answers."""
        with self.database.write(Lock.LABELLING) as sql:
            latest = sql.execute(_LATEST).first()
            if latest is None or latest.stage != Stage.TRAINING:
                raise NotReady("nothing is being trained")
            _update(sql, latest, stage=Stage.COLLECTING, error="training was cancelled")
            record(sql, by, "cancelled training", latest.number)
            if latest.job_id:
                self.jobs.cancel(latest.job_id)

    def work(self) -> None:
        """If training was asked for: train, calibrate, register, and queue the next round. Never promotes."""
        with self.database.read() as sql:
            latest = sql.execute(_LATEST).first()
        if latest is None or latest.stage != Stage.TRAINING:
            return
        plan = Plan(**latest.plan)
        job_id = latest.job_id
        model_id = latest.model_id
        try:
            if not job_id:  # else an earlier try was cut off, and its job goes on
                job_id = self._submit(plan, latest.number)
            if not model_id:  # else this is the last round of a finished campaign that was given more
                model_id = self._register(job_id, self.train(job_id))
            self._open_round(plan, latest.number + 1, model_id, job_id)
        except Unavailable:
            raise  # the round stays as it is, for the next try
        except EndorankError as error:
            self._give_up(latest.number, job_id, str(error))
        except Exception:
            log.exception("round %d failed", latest.number)
            self._give_up(latest.number, job_id, "an internal error; the service's log has it")

    def _submit(self, plan: Plan, number: int) -> str:
        """Store a round's training job. That fixes its comparisons; later answers wait for the next round."""
        start_model_id = self._warm_start(plan, number)
        job = Job(
            pairs=sorted(self.answers.training_pairs()),
            recipe=plan.recipe,
            seed=plan.seed,
            plain_images=self.pool.is_plain(),
            start_model_id=start_model_id,
            unusable=self.answers.unjudged(),
        )
        job_id = self.jobs.submit(job)
        with self.database.write(Lock.LABELLING) as sql:
            noted = sql.execute(_still_training(number, job_id=None).values(job_id=job_id))
            if not noted.rowcount:
                raise NotReady("training was cancelled")
        return job_id

    def _warm_start(self, plan: Plan, number: int) -> str | None:
        """The model of the round before, if this round's training may start from it."""
        with self.database.read() as sql:
            previous = sql.scalar(sa.select(rounds.c.model_id).where(rounds.c.number == number - 1))
        if not previous or not plan.recipe.warm_epochs:
            return None
        if self.registry.store.card(previous).network != plan.recipe.network:
            return None
        if self.registry.get(previous).saw_deleted_patient:
            return None
        return previous

    def _register(self, job_id: str, model_id: str) -> str:
        """Calibrate, register and test a trained model. Returns its id, which a calibration changes."""
        seen = self.jobs.job(job_id).keys
        with suppress(NotReady):  # too few grades so far
            model_id, graded = self.registry.calibrated(model_id)
            seen |= graded
        lineage.register(self.database, model_id, seen)
        with self.database.read() as sql:
            earlier = sql.scalars(sa.select(rounds.c.model_id).where(rounds.c.model_id.is_not(None))).all()
        self.registry.test([model_id], also=earlier)
        return model_id

    def _open_round(self, plan: Plan, number: int, model_id: str | None, job_id: str | None = None) -> None:
        """Close the round before, and queue this one's questions, in one transaction. Past K, only close.

        The model and the job are those of the round before.
        """
        is_planned = number <= plan.k
        questions = self.chooser.questions(plan, number, model_id) if is_planned else []
        with self.database.write(Lock.LABELLING) as sql:
            if number > 0:
                closing = _still_training(number - 1, job_id).values(stage=Stage.DONE, model_id=model_id)
                if not sql.execute(closing).rowcount:
                    return  # cancelled meanwhile
            elif sql.execute(_LATEST).first():
                return  # another caller was first
            if is_planned:
                row = {"number": number, "plan": plan.model_dump(mode="json"), "stage": Stage.COLLECTING}
                sql.execute(rounds.insert().values(row))
                ask(sql, number, questions)

    def _give_up(self, number: int, job_id: str | None, cause: str) -> None:
        with self.database.write(Lock.LABELLING) as sql:
            sql.execute(_still_training(number, job_id).values(stage=Stage.COLLECTING, error=cause))


def _update(sql: sa.Connection, row: sa.Row[Any], **values: object) -> None:
    sql.execute(rounds.update().where(rounds.c.number == row.number).values(**values))


def _still_training(number: int, job_id: str | None) -> sa.Update:
    """An update of a round that takes effect only if the round is still training this job."""
    return rounds.update().filter_by(number=number, stage=Stage.TRAINING, job_id=job_id)
