"""The campaign's page and its buttons."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from endorank.campaign.status import campaign_status
from endorank.platform import Platform
from endorank.web.rendering import current_user, page

Force = Annotated[bool, Form()]


def routes(platform: Platform) -> APIRouter:
    router = APIRouter()
    campaign = platform.campaign
    registry = platform.registry

    @router.get("/campaign")
    def campaign_page() -> Response:
        return page("campaign", standing=campaign_status(campaign), models=registry.all())

    @router.post("/api/campaign/next-round")
    def next_round(force: Force = False) -> None:
        campaign.next_round(current_user().name, force=force)

    @router.post("/api/campaign/cancel")
    def cancel_training() -> None:
        campaign.cancel(current_user().name)

    @router.post("/api/models/{model_id}/promote")
    def promote(model_id: str, force: Force = False) -> None:
        registry.promote(model_id, current_user().name, force=force)

    @router.post("/api/models/roll-back")
    def roll_back() -> None:
        registry.roll_back(current_user().name)

    return router
