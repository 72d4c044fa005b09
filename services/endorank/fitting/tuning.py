"""Fine-tuning: training that starts from a model, and not from pretrained weights."""

from collections.abc import Mapping

from pydantic import ValidationError

from endorank.errors import InvalidInput
from endorank.ranker.card import Card
from endorank.ranker.model import Model
from endorank.ranker.provenance import Provenance
from endorank.training.recipe import Preset, Recipe


def tuning_recipe(start: Card, preset: Preset | None, changes: Mapping[str, str]) -> Recipe:
    """The recipe for training a model further: the preset's or else its own, with its network in any case."""
    base = preset.recipe if preset else _own_recipe(start)
    recipe = base.model_copy(update={"network": start.network}).changed(**changes)
    for name, value in recipe.network:
        if value != getattr(start.network, name):
            raise InvalidInput(f"--from keeps the model's network, so {name} cannot be set")
    # Training from a model lasts `warm_epochs`, and a user who sets `epochs` means those.
    if "epochs" in changes or not recipe.warm_epochs:
        return recipe.changed(warm_epochs=recipe.epochs)
    return recipe


def with_credit(tuned: Model, start: Card) -> Model:
    """The fine-tuned model, with the public sets that the first one learnt from. Their terms still hold."""
    public_sets = [one.model_dump() for one in Provenance.read(start.provenance).public_sets]
    return tuned.amended(provenance=tuned.card.provenance | {"start_public_sets": public_sets})


def forgotten_reasons(tuned: Card, start: Card) -> list[str]:
    """What the first model's gate withheld frames for, and the fine-tuned one's cannot."""
    before = start.gate.verdicts if start.gate else ()
    after = tuned.gate.verdicts if tuned.gate else ()
    return [reason for reason in before if reason and reason not in after]


def _own_recipe(card: Card) -> Recipe:
    try:
        return Recipe.model_validate(card.provenance.get("recipe"))
    except ValidationError:  # it has none, or that of another release
        return Preset.FAST.recipe
