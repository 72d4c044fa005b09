"""Runs a sweep's trials on Ray Tune."""

import io
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import ray
from ray import tune

from endorank.errors import NotReady
from endorank.experiments.sweep import first_rounds
from endorank.experiments.trial import Trial
from endorank.settings import Settings
from endorank.store.objects import open_objects

OnRound = Callable[[str], None]  # is given a line about each round that is finished


def run_trials(trials: Sequence[Trial], settings: Settings, on_round: OnRound) -> None:
    """What is done is in the object store, so resuming is running again: Tune's own state is not needed."""
    objects = open_objects(settings)
    for stage in (first_rounds(trials), trials):
        if unfinished := [trial for trial in stage if trial.rounds_done(objects) <= trial.plan.k]:
            errors = _tune(unfinished, settings, on_round)
            if any(trial.rounds_done(objects) <= trial.plan.k for trial in unfinished):
                cause = getattr(errors[0], "cause", errors[0]) if errors else "it was interrupted"
                raise NotReady(f"the sweep is unfinished: {cause}. The same command resumes it")


class _Reporter(tune.Callback):
    def __init__(self, on_round: OnRound) -> None:
        self._on_round = on_round

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._on_round(result["line"])


def _tune(trials: Sequence[Trial], settings: Settings, on_round: OnRound) -> list[Exception]:
    cluster = ray.cluster_resources()
    # One core a trial gets the most out of a CPU; cores that would stand idle are shared out.
    cores = min(
        max(cluster.get("CPU", 1) // len(trials), 1),
        max(node["Resources"].get("CPU", 1) for node in ray.nodes()),
    )
    resources = settings.training_resources or {"CPU": cores, "GPU": min(cluster.get("GPU", 0), 1)}
    # Even when told to be quiet, Tune prints where its own files are, and those are thrown away.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, redirect_stdout(io.StringIO()):
        tuner = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(_run, trials=trials, shared=settings.without_secrets()),
                tune.PlacementGroupFactory([resources]),
            ),
            param_space={"trial": tune.grid_search(range(len(trials)))},
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Reporter(on_round)],
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        )
        return tuner.fit().errors


def _run(config: dict[str, int], trials: Sequence[Trial], shared: dict[str, Any]) -> None:
    trial, settings = trials[config["trial"]], Settings(**shared)
    known = trial.rounds_done(open_objects(settings))
    for result, _ in trial.run(settings):
        if result.round >= known:
            tune.report({"line": trial.describe(result)})
