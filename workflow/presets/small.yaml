# Real data on a CPU: thousands of photos, or about ten thousand dialogs.
stages: {shards: [0, 1, 2, 3]}
runtime: {precision: auto}
regions:
  extractor: detr
  weights: facebook/detr-resnet-50
  least: 36
  most: 36
text: {min_word_count: 3}
split: {crossover: 0, min_answer_count: 3}
model:
  embedding: 96
  width: 128
  keep_regions: 32
  dropout: 0.2
  overrides:
    mca-i-h: {blocks: 1, heads: 2}
pretrain: {epochs: 3}
transfer: {epochs: 6, negatives: 24, kl_weight: 0.1}
