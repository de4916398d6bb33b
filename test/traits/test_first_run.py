import os
import subprocess
import sys

FITS = """
import numpy as np
from plant_perception.geometry.sheets import size_of
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import clean_scan
from plant_perception.traits.ribbon import fit_ribbon

rng = np.random.default_rng(0)
for _ in range(150):
    print(size_of(fit_ribbon(clean_scan(procedural_sheet(rng), rng).leaf).sheet).tolist())
"""


def test_the_run_that_compiles_gives_the_same_digits_as_the_next(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output([sys.executable, "-c", FITS], env=environment) for _ in range(2))
    assert first == second and len(first.splitlines()) == 150
