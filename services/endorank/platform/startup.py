"""What is done to the storage before the services start."""

from contextlib import closing
from datetime import timedelta

from endorank.access.sessions import Sessions
from endorank.access.users import FIRST_ADMIN, Users
from endorank.links import sign_in_link
from endorank.ranker.model import Model, ModelStore
from endorank.registry import promotions
from endorank.settings import Settings
from endorank.store.database import Database
from endorank.store.objects import open_objects


def prepare_service(settings: Settings, model: Model | None) -> str | None:
    """Migrate the database, make the first admin, and promote the model if one is given.

    Returns the id of the model that is served, which is another if that was promoted after the given one.
    """
    with closing(Database(settings)) as database:
        Users(database).add_first_admin(settings.private_home() / settings.admin_token_file.name)
        models = ModelStore(open_objects(settings))
        if model:
            promotions.push_at_start(database, models.put(model), FIRST_ADMIN.name)
        return promotions.served(database)


def admin_link(settings: Settings, path: str = "/") -> str:
    """A link that signs the first admin in, once and within an hour."""
    with closing(Database(settings)) as database:
        secret = Sessions(database).link(FIRST_ADMIN.name, timedelta(hours=1), by=FIRST_ADMIN.name)
    return sign_in_link(settings, secret, path)
