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
    """Run the unfinished trials: first each distinct round 0, which several trials share, and then the rest.

    What is done is in the object store, so resuming is running again: Tune's own state is not needed.
    """
    objects = open_objects(settings)
    for stage in (first_rounds(trials), trials):
        unfinished = [trial for trial in stage if not trial.is_finished(objects)]
        if not unfinished:
            continue
        errors = _tune(unfinished, settings, on_round)
        if not all(trial.is_finished(objects) for trial in unfinished):
            raise NotReady(f"the sweep is unfinished: {_cause(errors)}. The same command resumes it")


def _cause(errors: list[Exception]) -> str:
    """Why trials are unfinished: the first one's own error, out of Ray's wrapping."""
    if not errors:
        return "it was interrupted"
    first = errors[0]
    return str(getattr(first, "cause", first))


class _Reporter(tune.Callback):
    """Passes each line that a trial reports to `on_round`, in the process that started the sweep."""

    def __init__(self, on_round: OnRound) -> None:
        self._on_round = on_round

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._on_round(result["line"])


def _tune(trials: Sequence[Trial], settings: Settings, on_round: OnRound) -> list[Exception]:
    """Run trials side by side, and return the errors of those that failed."""
    resources = settings.training_resources or _share_of_cluster(len(trials))
    trainable = tune.with_parameters(_run, trials=trials, shared=settings.without_secrets())
    # Even when told to be quiet, Tune prints where its own files are, and those are thrown away.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, redirect_stdout(io.StringIO()):
        tuner = tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([resources])),
            param_space={"trial": tune.grid_search(range(len(trials)))},
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Reporter(on_round)],
                failure_config=tune.FailureConfig(max_failures=2),
            ),
        )
        return tuner.fit().errors


def _share_of_cluster(trial_count: int) -> dict[str, float]:
    """One trial's resources: its share of the cores, and a GPU if there are any.

    One core a trial gets the most out of a CPU, so a trial has more only if they would stand idle.
    """
    cluster = ray.cluster_resources()
    even_share = max(cluster.get("CPU", 1) // trial_count, 1)
    largest_node = max(node["Resources"].get("CPU", 1) for node in ray.nodes())
    return {"CPU": min(even_share, largest_node), "GPU": min(cluster.get("GPU", 0), 1)}


def _run(config: dict[str, int], trials: Sequence[Trial], shared: dict[str, Any]) -> None:
    """Run one trial in a Tune worker, and report the rounds that were not done before."""
    trial = trials[config["trial"]]
    settings = Settings(**shared)
    done_before = trial.rounds_done(open_objects(settings))
    for result, _ in trial.run(settings):
        if result.round >= done_before:
            tune.report({"line": trial.describe(result)})
