# A posterior over the graph stream against one estimate of it, on all the data and on little.
name: Bayesian graph stream
kind: bayesian
base: tracer_bullet
seeds: 3
arms:
  graph_namlss: {}
  bayesian_graph_namlss: {model: {name: bayesian_graph_namlss}}
  namlss: {model: {name: namlss}}
  graph_namlss_20k: {task: {training_cells: 20000}}
  bayesian_graph_namlss_20k: {model: {name: bayesian_graph_namlss}, task: {training_cells: 20000}}
