# On the default model: does the graph improve calibration, and what does being readable cost?
name: the graph's worth and the cost of being readable
kind: questions
base: metr_la
seeds: 3
reference: namlss
arms:
  graph_namlss: {model: {name: graph_namlss}}
  namlss: {model: {name: namlss}}
  # The same stream fed only the node's own past, so that capacity isn't credited to the graph.
  graph_namlss_own_lags: {model: {name: graph_namlss, stream: {access: own}}}
  distributional_gnn: {model: {name: distributional_gnn}}
