import numpy as np
import pytest
import torch

from plant_perception.errors import InputError
from plant_perception.learning.segmenter import training
from plant_perception.learning.segmenter.nursery import LabelledPlant
from plant_perception.learning.segmenter.training import Recipe, train
from plant_perception.segmentation.models import SHIPPED, trained_network
from plant_perception.segmentation.views import plant_view
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for

CPU = torch.device("cpu")


def labelled(species, age):
    shoot = SPECIES[species](0, age)
    surfels = from_shoot(shoot, spacing_for(shoot, 3000))
    return LabelledPlant(surfels.points, surfels.organs)


def test_a_batch_gives_each_plant_what_it_gets_alone():
    network = trained_network(SHIPPED, "organs", CPU)
    views = [plant_view(labelled(species, 12).points, 900) for species in ("maize", "tomato")]
    for view, (_, together) in zip(views, network.consult(views), strict=True):
        assert torch.allclose(together.classes, network.consult([view])[0][1].classes, atol=1e-3)


def test_training_from_nothing_lowers_the_loss(tmp_path):
    losses, recipe = [], Recipe("organs", steps=24, learning_rate=1e-2, batch_points=1, repeats=24)
    train([labelled("tomato", 10)], recipe, tmp_path, start=None, device=CPU, on_losses=losses.append)
    assert losses[-1].sum() < 0.6 * losses[0].sum()


@pytest.mark.parametrize("task", ["organs", "plants"])
def test_an_interrupted_training_carries_on(tmp_path, monkeypatch, task):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", -1)
    plants, recipe, steps = [labelled("maize", 10)], Recipe(task, steps=4, batch_points=1), []

    def interrupt(step, total):
        steps.append(step)
        if steps == [1, 2]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(plants, recipe, tmp_path, start=SHIPPED, device=CPU, on_progress=interrupt)
    with pytest.raises(InputError, match="another --out"):
        train(plants * 2, recipe, tmp_path, start=SHIPPED, device=CPU)
    train(plants, recipe, tmp_path, start=SHIPPED, device=CPU, on_progress=interrupt)
    assert steps == [1, 2, 3, 4]
    before, after = (trained_network(folder, task, CPU).unet.head[1].weight.detach() for folder in (SHIPPED, tmp_path))
    assert 0 < np.abs((after - before).numpy()).max() < 0.01
