import numpy as np
import pytest
import torch

from plant_perception.segmentation.models import SHIPPED, trained_network
from plant_perception.segmentation.organs import find_organs
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_gpu_finds_the_same_organs_as_the_cpu():
    shoots = [species(1, 15) for species in SPECIES.values()]
    plants = [from_shoot(shoot, spacing_for(shoot, 8000)).points for shoot in shoots]
    on_cpu, on_gpu = (
        find_organs(plants, trained_network(SHIPPED, "organs", torch.device(name))) for name in ("cpu", "cuda")
    )
    assert np.mean(np.concatenate(on_cpu) == np.concatenate(on_gpu)) > 0.995
