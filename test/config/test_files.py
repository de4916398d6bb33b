import pytest

from plant_perception import InputError, Settings, load_settings
from plant_perception.config.files import settings_yaml


def test_saved_settings_load_again(tmp_path):
    settings = Settings(site="Süd: 1", units="mm", topics=("/a", "/b"), single_plant=True)
    (path := tmp_path / "settings.yaml").write_text(settings_yaml(settings), "utf-8")
    assert load_settings(path) == settings


@pytest.mark.parametrize(
    "text", ["units: mm\nup: y", "mapper:\n  ros__parameters: {use_sim_time: true, units: mm, up: y}"]
)
def test_options_outweigh_the_file(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(text)
    assert load_settings(path, units="cm", up=None) == Settings(units="cm", up="y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit: mm", "Did you mean `units`"),
        ("units: ft", "`units` can't be 'ft'"),
        ("min_range: 5", "`max_range` can't be 4.0.*greater than min_range"),
        ("- a", "expected settings"),
        ("a: [", "not YAML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=f"a.yaml.*{message}"):
        load_settings(path)
