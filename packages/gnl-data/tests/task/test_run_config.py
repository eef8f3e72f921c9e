import pytest
import yaml

from gnl_data import DataError
from gnl_data.config.load import validate
from gnl_data.config.run import RunConfig
from gnl_data.config.study import StudyConfig
from gnl_data.config.terms import monotone, node_intercept, pair, smooth


def load(text):
    return validate(RunConfig, yaml.safe_load(text), "c.yaml")


def test_yaml_terms_are_the_python_ones_and_survive_a_round_trip():
    config = load("""
        model:
          terms:
            mu:
              - smooth: lag_1
              - pair: [lag_1, rain]
              - {monotone: price, direction: decreasing}
              - node_intercept
            sigma: []
    """)
    mu = (smooth("lag_1"), pair("lag_1", "rain"), monotone("price", "decreasing"), node_intercept())
    assert config.model.terms == {"mu": mu, "sigma": ()}
    assert RunConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model: {terms: {mu: [{smoth: x}]}}", "smooth"),
        ("model: {terms: {mu: [{pair: x}]}}", "two different features"),
        ("model: {terms: {mu: [{smooth: x}, {linear: x}]}}", "two terms for 'x'"),
        ("model: {terms: {mu: [{smooth: x, direction: decreasing}]}}", "only a monotone"),
        ("training: {sed: 1}", "unknown key 'training.sed'.*seed"),
        ("training: {device: tpu}", "training.device"),
    ],
)
def test_faults_are_named(text, words):
    with pytest.raises(DataError, match=words):
        load(text)


def test_a_gate_names_arms_of_its_study():
    study = {"name": "s", "arms": {"a": {}}, "gate": {"candidate": "a", "reference": "b"}}
    with pytest.raises(DataError, match="'b' is not one of the arms"):
        validate(StudyConfig, study, "s.yaml")
