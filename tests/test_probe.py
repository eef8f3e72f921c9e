"""The probe and the gate, end to end, on files whose truth is known."""

import json

import pytest

from gnl_data.synthetic import road_network


def probe(command, folder, spill, *flags):
    data = road_network(nodes=12, days=7, seed=3, spill_mu=spill, spill_sigma=spill).dataset
    data.panel.to_frame().write_csv(folder / "series.csv")
    data.graph.to_frame().write_csv(folder / "graph.csv")
    files = ["--series", folder / "series.csv", "--graph", folder / "graph.csv"]
    settings = ["--horizon", 1, "--seeds", 4, "--steps", 150, "--output", folder / "probe"]
    command("probe", "run", *files, *settings, *flags)
    return folder / "probe"


@pytest.mark.parametrize(("spill", "verdict", "status"), [(1, "pass", 0), (0, "fail", 1)])
def test_only_a_planted_graph_effect_clears_the_gate(command, tmp_path, spill, verdict, status):
    folder = probe(command, tmp_path, spill)
    result = json.loads(command("gate", "check", folder, "--json", status=status).stdout)
    assert result["verdict"] == verdict
    assert result["reasons"]
    assert len((folder / "results.csv").read_text().splitlines()) == 1 + 4 * 4
    assert (folder / "report" / "report.html").is_file()
