# What `vda init` wrote in that release: the hashes of its files, and its settings.
files:
  Snakefile: "45d3bcf642b2d607d909588f29191a12"
  dvc.yaml: "f47526117637bd405acd0dc6e66a3da0"
  workflow/rules/common.smk: "947b56358b85822924846eb381d1fd3d"
  workflow/rules/data.smk: "bc0a677615a0dfcd75f94c1c14ba5537"
  workflow/rules/models.smk: "32341aee16d916657fbe6cdc5bd48627"
  workflow/rules/reports.smk: "9843bf47a0d73c43f21c0f45c3a28e13"
  workflow/rules/submissions.smk: "84700b39431baa3ddc410b62f501fd6c"
  workflow/rules/writing.smk: "b76bc1a0a15e32910989bc9d6c173f17"
  profiles/default/config.yaml: "2a53cd1e25c25704680540bffc235929"
  profiles/slurm/config.yaml: "e797598d4b34b2b34a12ceb2d2513978"
  data/README.md: "9f187745d6f9f2bc8239289e9bfd519c"
  reports/README.md: "bc117b28446a0215c104822efa08f33d"
  models/README.md: "6eee0573426a6ff909ab7e07235aca69"
  workflow/envs/detectron2.yaml: "bb4dd1dda8fef0b7b68d24da5a62e512"
  workflow/plots/noise.json: "d98f6b1ca0cc868bc328e039ac6f48be"
  .gitignore: "db76a01bc6f7faf68271f43405d37adb"
  .dvcignore: "f893d96b56ef23a30233a87999de2222"
  .dvc/.gitignore: "cda3fc1a4ce9659cb19818bb065eee8c"
  .dvc/config: "4c5f6e15e0be22da8989b1e6904aea4d"
defaults:
  sweep:
    seeds: [0]
    gammas: [0.2, 0.4, 0.5]
    vqa_models: [updn, advreg, vda-noreg, vda-plus]
    from_scratch: [lf, rva, mca-i-h, mvan]
    transferred: [vda-soft, vda, vda-plus]
    dense: []
    writers: [no-attention, additive]
  stages:
    shards: [0, 1]
  runtime: {device: auto, threads: 1, precision: float32}
  resume: {seconds: 60}
  cluster:
    gpus: false
    networks: {memory_gb: 4, minutes: 60}
    others: {memory_gb: 2, minutes: 20}
  scenes: {seed: 0, train_images: 3000, val_images: 500, questions_per_image: 8}
  detector: {seed: 0, steps: 1500}
  regions:
    extractor: torchvision
    weights: scenes
    config: COCO-Detection/faster_rcnn_R_101_C4_3x
    python: .conda/detectron2/bin/python
    stores: []
    short_side: 384
    threshold: 0.5
    least: 2
    most: 8
  text: {seed: 0, min_word_count: 1, max_tokens: 20}
  split: {seed: 0, crossover: 0.02, held_out: 0.05, shifted: 0.2, min_answer_count: 1}
  noise:
    seed: 0
    max_rounds: 2
    max_words: 2
    amounts: [2, 4, 8]
  model:
    embedding: 32
    width: 96
    layers: 1
    keep_regions: 4
    dropout: 0.1
    club_weight: 0.001
    text_encoder: null
    fine_tune: false
    fine_tune_rate: 1e-05
    overrides:
      lmh: {gate_limit: 2}
      mca-i-h: {width: 48, blocks: 1, heads: 4, dropout: 0, learning_rate: 0.002}
      mvan: {width: 64}
  pretrain: {epochs: 6, max_steps: null, batch_size: 128, learning_rate: 0.003, processes: 1, 
      beta: 1.0, beta_ramp: 0.5, by_picture: true}
  transfer: {from: cp/vda-0.5, epochs: 6, max_steps: null, batch_size: 16, learning_rate: 0.003, 
      processes: 1, held_out: 0.05, negatives: null, beta: 0.5, p_min: 0.01, p_max: 0.8, draws: 
      25, kl_weight: 0.1}
  dense: {epochs: 2, max_steps: null, batch_size: 16, learning_rate: 0.001, processes: 1}
  pairs: {vocabulary: 4000, max_tokens: 50, held_out: 0.05}
  writing: {embedding: 192, width: 256, layers: 1, dropout: 0.2, epochs: 6, max_steps: null, 
      batch_size: 64, learning_rate: 0.003, processes: 1}
  decoding: {beam: 5, length_penalty: 1.0}
presets:
  demo: {}
  tiny:
    sweep:
      gammas: [0.5]
      vqa_models: [updn]
      from_scratch: []
      transferred: [vda-soft, vda]
    scenes: {train_images: 120, val_images: 30}
    detector: {steps: 20}
    model:
      embedding: 16
      width: 32
      overrides:
        mca-i-h: {blocks: 1, heads: 2}
    pretrain: {epochs: 2}
    transfer: {epochs: 2}
    writing: {embedding: 16, width: 32, epochs: 2}
  small:
    sweep:
      from_scratch: [lf, rva, mca-i-h, mvan, vda-plus]
      transferred: [vda-soft, vda]
    stages:
      shards: [0, 1, 2, 3]
    runtime: {precision: auto}
    regions: {extractor: detr, weights: facebook/detr-resnet-50, least: 36, most: 36}
    text: {min_word_count: 3}
    split: {crossover: 0, min_answer_count: 3}
    model:
      embedding: 96
      width: 128
      keep_regions: 32
      dropout: 0.2
      overrides:
        mca-i-h: {blocks: 1, heads: 2}
        vda-plus: {text_encoder: sentence-transformers/all-MiniLM-L6-v2, fine_tune: false, echo: 
            true, paraphrases: 0.2, negatives: 99, members: 3, learning_rate: 0.002}
    pretrain: {epochs: 3}
    transfer: {epochs: 3, negatives: 24}
  paper:
    stages:
      shards: [0, 1, 2, 3, 4, 5, 6, 7]
    runtime: {threads: 4, precision: auto}
    resume: {seconds: 600}
    cluster:
      gpus: true
      networks: {memory_gb: 16, minutes: 2880}
      others: {memory_gb: 12, minutes: 60}
    regions: {extractor: detectron2, weights: zoo, short_side: 600, threshold: 0.2, least: 36, 
        most: 36}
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
    writing: {embedding: 300, width: 512, layers: 2, dropout: 0.3, epochs: 20, learning_rate: 
        0.001}
