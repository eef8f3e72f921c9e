import subprocess
import sys

import pytest

from gnl_data import DataConfig, DataError
from gnl_data.config.base import Settings
from gnl_data.config.load import merge, read_yaml, validate
from gnl_data.config.model import ModelConfig
from gnl_data.config.terms import smooth


class Outer(Settings):
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    seed: int = 0


def read(tmp_path, text):
    path = tmp_path / "run.yaml"
    path.write_text(text, encoding="utf-8", newline="")
    return validate(Outer, read_yaml(path), "run.yaml")


def test_yaml_as_windows_saves_it(tmp_path):
    text = (
        "\ufeffdata:\r\n  global: rain, holiday\r\n  ignore: [03401, 7]\r\n  missing_value: 0\r\n"
    )
    data = read(tmp_path, text).data
    assert data.global_columns == ("rain", "holiday")
    assert data.ignore == ("03401", "7")
    assert data.missing_value == 0
    assert DataConfig.model_validate(data.model_dump(mode="json")) == data


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {serie: x.csv}", "run.yaml: unknown key 'data.serie'. Did you mean 'series'?"),
        ("seed: many", "seed: should be a valid integer"),
        ("data: 3", "data: should hold keys and values, not 3"),
        ("data: {missing_value: nothing}", "finite number or 'none'"),
        ("data: {timezone: Berlin}", "not a time zone"),
        ("data: {name: metr_la}", "Did you mean 'metr-la'?"),
        ("seed: 1\nseed: 2", "line 2: not valid YAML: the key 'seed' occurs twice"),
        ("seed: [1", "not valid YAML"),
        ("seed: 2024-02-30", "not valid YAML"),
        ("seed: !!python/name:len", "not valid YAML"),
        ("data:\n  series: a\n\tgraph: b", "line 3: not valid YAML: this line has a tab"),
        ('data: {series: "C:\\data"}', "Use single quotes"),
        ("data: {ignore: [NO]}", "data.ignore.0: YAML reads this as False"),
        ("data: {series:a.csv}", "Put a space after the colon"),
        ("seed: 1\nSeed: 2", "occurs twice"),
        ("```yaml\nseed: 1\n```", "Markdown code block"),
        ("seed: " + "[" * 2000, "nested too deeply"),
        ("data: {graph_kind: Roads}", "not 'Roads'"),
        ("model: {terms: [{smooth: x}]}", "should give each parameter its terms"),
        ("- seed", "key: value"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_the_key(tmp_path, text, message):
    with pytest.raises(DataError) as caught:
        read(tmp_path, text)
    assert message in str(caught.value)


TYPED = """data:
  series: My Cases.csv
  graph_kind: weights
model:
  family: student_t
  omit: [usual, pairs]
  terms:
    mu:
      - smooth: Rain
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  ", "\t"),
        ("  ", "\u00a0\u00a0"),
        (": ", ":\u00a0"),
        (": ", " :\t"),
        ("- ", "-\u00a0"),
        ("\n", "\t\r\n"),
        ("data", "DATA"),
        ("graph_kind", "Graph Kind"),
        ("graph_kind", "graph-kind"),
        ("weights", "' Weights'"),
        ("pairs", "Pairs"),
        ("student_t", "Student-t"),
        ("- smooth", "Smooth"),
    ],
)
def test_yaml_as_people_type_it(tmp_path, old, new):
    assert read(tmp_path, TYPED.replace(old, new)) == Outer(
        data=DataConfig(series="My Cases.csv", graph_kind="weights"),
        model=ModelConfig(
            family="student_t", omit=("usual", "pairs"), terms={"mu": (smooth("Rain"),)}
        ),
    )


def test_the_names_of_arms_stay_as_they_are(tmp_path):
    (tmp_path / "study.yaml").write_text("Arms: {My-Arm: {Model: {}}}")
    assert read_yaml(tmp_path / "study.yaml") == {"arms": {"My-Arm": {"model": {}}}}


def test_one_term_needs_no_list():
    assert ModelConfig(terms={"mu": smooth("x")}).terms == {"mu": (smooth("x"),)}


def test_merge_is_deep_and_leaves_its_inputs_alone():
    base = {"data": {"series": "a", "ignore": ["x"]}, "seed": 1}
    merged = merge(base, {"data": {"ignore": ["y"]}})
    assert merged == {"data": {"series": "a", "ignore": ["y"]}, "seed": 1}
    assert base["data"]["ignore"] == ["x"]


def test_settings_need_no_array_library():
    code = (
        "import sys, gnl_data.config.data, gnl_data.config.load;"
        "print(*{'numpy', 'polars', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
