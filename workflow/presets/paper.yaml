# The published sizes, for the full data sets on GPUs.
stages: {shards: [0, 1, 2, 3, 4, 5, 6, 7]}
runtime: {threads: 4, precision: auto}
resume: {seconds: 600}
cluster:
  gpus: true
  networks: {memory_gb: 16, minutes: 2880}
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
    lmh: {width: 1024, dropout: 0.5}
    lf: {dropout: 0.5}
    rva: {dropout: 0.3}
    mca-i-h: {blocks: 6, heads: 8, learning_rate: 0.0001}
    mvan: {dropout: 0.25, hidden: 2648}
    vda-plus: {echo: true}
pretrain: {epochs: 30, batch_size: 512, learning_rate: 0.001}
transfer: {epochs: 15, batch_size: 32, learning_rate: 0.001, held_out: 0.02}
dense: {learning_rate: 0.0001}
pairs: {vocabulary: 8000}
writing: {embedding: 300, width: 512, layers: 2, dropout: 0.3, epochs: 20, learning_rate: 0.001}
