# Only the jobs that test the paper's claims. The time saved is spent on more seeds.
sweep:
  seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  gammas: [0.2, 0.5, 2, 8]
  vqa_models: [question-only, vda-noreg, vda-literal, control-prior, control-labels]
  from_scratch: [lf-blind, vda-scratch]
  transferred: [vda-soft, vda]
  restarted: [control-start]
stages:
  splits: [cp]
  vqa_figures: [regularizer, gamma, tsne]
  dialog_figures: [gates]
noise: {amounts: []}
