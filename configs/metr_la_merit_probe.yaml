# Does the graph improve on the same model without it? The thresholds are fixed before the run.
name: the tracer bullet
kind: probe
base: tracer_bullet
seeds: 5
arms:
  distributional_gnn: {model: {name: distributional_gnn}}
  point_gnn: {model: {name: point_gnn}}
  graph_namlss: {model: {name: graph_namlss}}
  namlss: {model: {name: namlss}}
gate:
  candidate: graph_namlss
  reference: namlss
  nll_meaningful: -0.01
  nll_clear: -0.02
  crps_meaningful: -0.01
  crps_clear: -0.02
  calibration_degradation: 0.02
  point_degradation: 0.02
  min_seeds: 4
