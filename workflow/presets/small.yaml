# Real data on a CPU: thousands of photos, or about ten thousand dialogs.
sweep:  # vda-plus has a text encoder of its own, so it cannot start from the weights of vda
  from_scratch: [lf-blind, lf, rva, mca-i-h, mvan, vda-plus]
  transferred: [vda-soft, vda]
stages: {shards: [0, 1, 2, 3]}
runtime: {precision: auto}
regions:
  extractor: grid
  weights: google/siglip-base-patch16-224
  least: 36
  most: 36
text: {min_word_count: 3}
split: {crossover: 0, held_out: 0.1, min_answer_count: 3}
model:
  embedding: 96
  width: 128
  keep_regions: 32
  gate_temperature: 10
  dropout: 0.2
  vqa_dropout: 0.5
  overrides:
    mca-i-h: {blocks: 1, heads: 2}
    vda-plus:
      text_encoder: sentence-transformers/all-MiniLM-L6-v2
      fine_tune: false
      echo: true
      paraphrases: 0.2
      negatives: 99
      members: 3
      learning_rate: 0.002
pretrain: {epochs: 200, patience: 4, min_steps: 600}
transfer: {epochs: 200, patience: 3, min_steps: 100, negatives: 24}
dense: {epochs: 50, patience: 3, min_steps: 50}
writing: {epochs: 200, patience: 3, min_steps: 300}
