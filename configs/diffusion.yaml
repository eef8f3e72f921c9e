# Do simple models beat a GCN at one step of colour diffusion on the bull graph?
kind: diffusion
alpha: 0.2
conserving: false  # true: X' = X + a (A - D) X, which does not also decay
restart: 8
steps: 16384
models: [linear, mlp, gcn, exact]
folds: 8
replicates: 4
epochs: 96
evaluations: 12
batch_size: 64
learning_rate: 0.02
weight_decay: 0.0005
tuning: false  # true: every model picks its rate and decay from one grid, on a validation fold
