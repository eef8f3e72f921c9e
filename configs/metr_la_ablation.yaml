# What each ingredient of the default model is worth: every arm changes one thing.
name: ablation
question: What is each ingredient of the default model worth?
base: metr_la
seeds: 1
arms:
  graph_namlss: {model: {family: johnson_su}}
  namlss: {model: {family: johnson_su, name: namlss}}
  graph_namlss_normal: {model: {family: normal}}
  graph_namlss_no_long_range: {model: {family: johnson_su, stream: {long_range: 0}}}
  graph_namlss_given_weights: {model: {family: johnson_su, stream: {learn_weights: false}}}
  graph_namlss_no_usual: {model: {family: johnson_su, omit: [usual]}}
  graph_namlss_no_windows: {model: {family: johnson_su, omit: [windows]}}
  graph_namlss_no_pairs: {model: {family: johnson_su, omit: [pairs]}}
  graph_namlss_no_node_terms: {model: {family: johnson_su, omit: [node_terms]}}
  graph_namlss_no_outages: {model: {family: johnson_su, omit: [outages]}}
  graph_namlss_likelihood: {model: {family: johnson_su}, training: {loss: likelihood}}
  graph_namlss_one_member: {model: {family: johnson_su}, training: {members: 1}}
