# Do the flows between zones help to forecast the next half hour's pickups?
name: taxi demand
kind: demand
base:
  data: {name: taxi-manhattan}
  task: {val_start: 2019-01-19, test_start: 2019-01-21, test_end: 2019-01-24}
  # A count family also gives the trees their Poisson objective.
  model: {family: negative_binomial}
  # Every model is retrained through January 20 before it forecasts the test part.
  training: {refit: validation}
seeds: 3
once: [lightgbm, lightgbm_messages, last_value]
arms:
  lightgbm: {model: {name: lightgbm, trees: {messages: false}}}
  lightgbm_messages: {model: {name: lightgbm, trees: {messages: true}}}
  lightgbm_graphsage: {model: {name: lightgbm, trees: {messages: true, embedding: graphsage}}}
  lightgbm_gat: {model: {name: lightgbm, trees: {messages: true, embedding: gat}}}
  last_value: {model: {name: last_value}}
  namlss: {model: {name: namlss}}
  graph_namlss: {model: {name: graph_namlss}}
