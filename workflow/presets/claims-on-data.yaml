# What --data changes in the preset claims, which then also starts from small. The steps are
# capped, so that the run takes about as long on any amount of data.
sweep:
  seeds: [0, 1, 2, 3, 4]
  gammas: [0.5, 2]
split: {crossover: 0.02}
model: {embedding: 48, width: 64}
pretrain: {max_steps: 600}
transfer: {max_steps: 1200, negatives: 12}
