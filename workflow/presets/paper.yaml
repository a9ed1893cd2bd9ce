# The paper's set-up as far as it is known, for the full data sets on GPUs. `vda init` adds GloVe
# from the data root. The report page lists what still differs from the paper.
stages: {shards: [0, 1, 2, 3, 4, 5, 6, 7]}
runtime: {threads: 4, precision: auto}
resume: {seconds: 600}
cluster:
  gpus: true
  networks: {memory_gb: 16, minutes: 2880}  # the size of the feature files is added
  others: {memory_gb: 12, minutes: 60}
regions: {extractor: detectron2, weights: zoo, short_side: 600, threshold: 0.2, least: 36, most: 36}
text: {min_word_count: 5}
split: {crossover: 0, min_answer_count: 9, held_out: 0.02}
model:
  embedding: 300
  width: 512
  layers: 2
  keep_regions: 32
  text_encoder: google-bert/bert-base-uncased
  fine_tune: true
  overrides:
    question-only: {width: 1024, dropout: 0.5}
    updn: {width: 1024, dropout: 0.5}
    advreg: {width: 1024, dropout: 0.5}
    rubi: {width: 1024, dropout: 0.5}
    lmh: {width: 1024, dropout: 0.5, gate_limit: null}
    lf: {dropout: 0.5}
    rva: {dropout: 0.3}
    mca-i-h: {blocks: 6, heads: 8, learning_rate: 0.0001}
    mvan: {dropout: 0.25, hidden: 2648}
    vda-noreg: {learning_rate: 0.00001}
    vda-soft: {learning_rate: 0.00001}
    vda: {learning_rate: 0.00001}
    vda-plus: {echo: true}
pretrain: {epochs: 30, patience: 3, min_steps: null, batch_size: 512, learning_rate: 0.001}
transfer:
  epochs: 15
  patience: 3
  min_steps: null
  batch_size: 32
  learning_rate: 0.001
  held_out: 0.02
  negatives: 24  # the paper has all 99, and BERT would have to encode each
  kl_weight: 1.0
dense: {learning_rate: 0.0001}
pairs: {vocabulary: 8000}
writing:
  embedding: 300
  width: 512
  layers: 2
  dropout: 0.3
  epochs: 20
  patience: 3
  min_steps: null
  learning_rate: 0.001
