# How much the model owes to its edges. The recipe is the plain one, because learned long-range
# neighbours would find the real edges again and undo the placebo.
name: structural uncertainty
kind: structure
base: tracer_bullet
seeds: 3
arms:
  graph_namlss:
    robustness:
      - {kind: drop, level: 0.25}
      - {kind: drop, level: 0.5}
      - {kind: drop, level: 0.75}
      - {kind: drop, level: 0.9}
      - {kind: add, level: 0.25}
      - {kind: add, level: 0.5}
      - {kind: add, level: 1}
      - {kind: add, level: 2}
      - {kind: rewire, level: 0.25}
      - {kind: rewire, level: 0.5}
      - {kind: rewire, level: 0.75}
      - {kind: rewire, level: 1}
      - {kind: noise, level: 0.25}
      - {kind: noise, level: 0.5}
      - {kind: noise, level: 1}
      - {kind: noise, level: 2}
      - {kind: shuffle, level: 0.25}
      - {kind: shuffle, level: 0.5}
      - {kind: shuffle, level: 0.75}
      - {kind: shuffle, level: 1}
  namlss: {model: {name: namlss}}
  graph_namlss_drop_50: {task: {perturb: {kind: drop, level: 0.5}}}
  graph_namlss_drop_90: {task: {perturb: {kind: drop, level: 0.9}}}
  graph_namlss_add_50: {task: {perturb: {kind: add, level: 0.5}}}
  graph_namlss_add_200: {task: {perturb: {kind: add, level: 2}}}
  graph_namlss_rewire_50: {task: {perturb: {kind: rewire, level: 0.5}}}
  graph_namlss_rewire_100: {task: {perturb: {kind: rewire, level: 1}}}
  graph_namlss_noise_100: {task: {perturb: {kind: noise, level: 1}}}
  graph_namlss_noise_200: {task: {perturb: {kind: noise, level: 2}}}
  graph_namlss_shuffle_50: {task: {perturb: {kind: shuffle, level: 0.5}}}
  graph_namlss_shuffle_100: {task: {perturb: {kind: shuffle, level: 1}}}
  graph_namlss_learned_weights: {model: {stream: {learn_weights: true}}}
  stochastic_graph_namlss: {model: {name: stochastic_graph_namlss}}
  stochastic_graph_namlss_add_50:
    model: {name: stochastic_graph_namlss}
    task: {perturb: {kind: add, level: 0.5}}
