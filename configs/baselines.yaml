# The R packages beside the neural models on equal rows, and the neural models on all rows.
name: statistical baselines
kind: baselines
question: Are simple neighbour summaries enough?
base: tracer_bullet
seeds: 3
arms:
  gamlss:
    task: &subsample {training_cells: 20000}
    model: {name: gamlss}
  gamlss_summaries:
    task: *subsample
    model: {name: gamlss, summaries: true}
  bamlss:
    task: *subsample
    model: {name: bamlss}
  bamlss_summaries:
    task: *subsample
    model: {name: bamlss, summaries: true}
  bamlss_mcmc:
    task: *subsample
    model: {name: bamlss, r: {method: mcmc}}
  bamlss_mcmc_summaries:
    task: *subsample
    model: {name: bamlss, r: {method: mcmc}, summaries: true}
  namlss_subsample:
    task: *subsample
    model: {name: namlss}
  namlss_summaries_subsample:
    task: *subsample
    model: {name: namlss, summaries: true}
  graph_namlss_subsample:
    task: *subsample
    model: {name: graph_namlss}
  namlss: {model: {name: namlss}}
  namlss_summaries: {model: {name: namlss, summaries: true}}
  graph_namlss: {model: {name: graph_namlss}}
once: [gamlss, gamlss_summaries, bamlss, bamlss_summaries, bamlss_mcmc, bamlss_mcmc_summaries]
