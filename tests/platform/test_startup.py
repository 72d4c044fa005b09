from endorank.platform.startup import prepare_service
from endorank.registry import promotions
from endorank.store.database import Database


def test_a_restart_with_the_same_model_keeps_a_later_promotion(settings, model):
    database, other = Database(settings), model.amended(mask_seed=5)
    prepare_service(settings, model)
    promotions.push(database, "0" * 16, "admin")
    prepare_service(settings, model)
    assert promotions.served(database) == "0" * 16
    for named in (other, model):
        prepare_service(settings, named)
        assert promotions.served(database) == named.id
