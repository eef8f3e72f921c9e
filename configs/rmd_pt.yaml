# Rare mental disorders and their technologies, 36 months ahead. docs/trends.md has the method.
name: long-horizon trends
kind: trends
question: Does any model forecast these series better than a naive rule?
reference: last_value
seeds: 3
base:
  data: {name: rmd-pt}
  rules: rules/rmd_pt.yaml
  task:
    horizon: 1-36
    val_start: 2019-05
    test_start: 2023-10
    derive: {}
  model:
    sequence:
      smoothing: {alpha: 0.10, beta: 0.05}
arms:
  # The headline: origins from the end of the validation part on.
  graph_namlss: {model: {name: graph_namlss}}
  br_mtgnn: {model: {name: br_mtgnn}}
  mtgnn: {model: {name: mtgnn}}
  mtgnn_mc_dropout: {model: {name: mtgnn, sequence: {passes: 100}}}
  lstm: {model: {name: lstm}}
  transformer: {model: {name: transformer}}
  last_value: {model: {name: last_value}}
  seasonal_naive: {model: {name: seasonal_naive}}
  recent_median: {model: {name: recent_median}}
  # The back-test: both boundaries move earlier, until the test part reaches every horizon.
  graph_namlss_back_test: {model: {name: graph_namlss}, task: {back_test: true}}
  br_mtgnn_back_test: {model: {name: br_mtgnn}, task: {back_test: true}}
  mtgnn_back_test: {model: {name: mtgnn}, task: {back_test: true}}
  mtgnn_mc_dropout_back_test:
    {model: {name: mtgnn, sequence: {passes: 100}}, task: {back_test: true}}
  lstm_back_test: {model: {name: lstm}, task: {back_test: true}}
  transformer_back_test: {model: {name: transformer}, task: {back_test: true}}
  last_value_back_test: {model: {name: last_value}, task: {back_test: true}}
  seasonal_naive_back_test: {model: {name: seasonal_naive}, task: {back_test: true}}
  recent_median_back_test: {model: {name: recent_median}, task: {back_test: true}}
  # The forecast past the end, from a refit on every row.
  br_mtgnn_production: {model: {name: br_mtgnn}, training: {refit: all}}
once:
  - last_value
  - seasonal_naive
  - recent_median
  - last_value_back_test
  - seasonal_naive_back_test
  - recent_median_back_test
  - br_mtgnn_production
