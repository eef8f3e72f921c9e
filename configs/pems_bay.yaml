# The merit probe again, with the same recipe and thresholds, on the Bay Area's sensors.
name: replication of the tracer bullet
kind: probe
after: metr-la
base:
  data: {name: pems-bay}
  task:
    horizon: 3
    val_start: 2017-05-07 16:55
    test_start: 2017-05-25 19:00
    test_end: 2017-06-30 23:10
  model: {family: normal, recipe: plain}
  training: {refit: none}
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
