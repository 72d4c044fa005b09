"""The platform inside a replica, and the one replica that moves the campaign on."""

from ray import serve

from endorank.cluster.calls import Handle
from endorank.cluster.replica import prepare_replica
from endorank.platform.conductor import Conductor
from endorank.platform.parts import Platform
from endorank.scoring.deployment import RemoteScoring
from endorank.selection.deployment import RemoteSelector
from endorank.training.deployment import RemoteTrainer


def connected_platform(scoring: Handle, selection: Handle, training: Handle) -> Platform:
    """A platform that scores, selects and trains through other deployments."""
    return Platform(
        prepare_replica(), RemoteScoring(scoring), RemoteSelector(selection), RemoteTrainer(training)
    )


@serve.deployment(name="campaign")
class CampaignDeployment:
    """The application's root, and the one replica that runs the conductor."""

    def __init__(
        self,
        scoring: Handle,
        selection: Handle,
        training: Handle,
        *doors: Handle,
    ) -> None:
        """Serve starts only what the application's root refers to, so the root is given the `doors`."""
        self._conductor = Conductor(connected_platform(scoring, selection, training))
