import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from plant_perception import InputError
from plant_perception.networks import kpconv
from plant_perception.networks.pyramid import build_pyramid
from plant_perception.networks.weights import save_weights, shared_network

CPU = torch.device("cpu")


def test_pieces_of_rows_give_what_the_whole_does(monkeypatch):
    torch.manual_seed(0)
    pyramid = build_pyramid(np.random.default_rng(0).random((900, 3)) * [30, 30, 2], 3)
    network, features = kpconv.UNet(2, 3, (16, 24, 32)).eval(), torch.randn(900, 2)
    whole = network(features, pyramid)
    monkeypatch.setattr(kpconv, "ROWS", 50)
    assert torch.allclose(network(features, pyramid), whole, atol=1e-5)


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    network, path = torch.nn.Linear(2, 2), tmp_path / "model"
    for value in (1, 2):
        torch.nn.init.constant_(network.weight, value)
        save_weights(network, path)
        os.utime(path, (value, value))
        assert (shared_network(path, "", CPU, torch.nn.Linear, 2, 2).weight == value).all()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "can't be read.*train again"),
        (lambda path: path.write_text("weights"), "damaged.*train again"),
        (lambda path: save_weights(torch.nn.Linear(3, 3), path), "another kind of model.*train again"),
        (lambda path: save_file({"weight": torch.eye(2), "bias": torch.zeros(2) / 0}, path), "diverged.*train again"),
        (lambda path: save_file({}, path, {"format": "2"}), "later release"),
    ],
)
def test_an_unusable_file_is_named_with_its_mend(tmp_path, write, message):
    write(path := tmp_path / "model")
    with pytest.raises(InputError, match=f"model.*{message}"):
        shared_network(path, "train again", CPU, torch.nn.Linear, 2, 2)
