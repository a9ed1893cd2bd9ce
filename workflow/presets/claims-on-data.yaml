# With --data, the preset claims starts from the preset small and gets these changes. The number
# of steps is limited, so the run takes about the same time on any amount of data.
sweep:
  seeds: [0, 1, 2, 3, 4]
  gammas: [0.5, 2]
split: {crossover: 0.02}
model: {embedding: 48, width: 64}
pretrain: {max_steps: 600}
transfer: {max_steps: 1200, negatives: 12}
