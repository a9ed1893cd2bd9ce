# Every setting of the pipeline, read by Snakemake, DVC and the vda commands alike.
version: 1

data:
  name: scenes              # labels every table row and MLflow run
  root: data/scenes
  images: [images]          # folders under the root; [] for data with no images
  columns: {}               # your tables' column names, if they are unusual, such as {image: scan}
  test_where: null          # the rows of your tables that are the test set, such as fold=test*
  files:                    # paths under the root; null if the data has no such file; tables may be a list
    train_questions: vqa/v2_OpenEnded_mscoco_train2014_questions.json
    train_annotations: vqa/v2_mscoco_train2014_annotations.json
    val_questions: vqa/v2_OpenEnded_mscoco_val2014_questions.json
    val_annotations: vqa/v2_mscoco_val2014_annotations.json
    test_questions: null    # a table; if it is given, val is used only to choose the best epoch
    cp_train_questions: null  # the official VQA-CP v2; without them the split is rebuilt
    cp_test_questions: null
    train_dialogs: visdial/visdial_1.0_train.json
    val_dialogs: visdial/visdial_1.0_val.json
    test_dialogs: null
    val_relevance: visdial/visdial_1.0_val_dense_annotations.json
    val_references: visdial/visdial_1.0_val_references.json
    train_relevance: visdial/visdial_1.0_train_dense_sample.json
    train_references: visdial/visdial_1.0_train_references.json
    train_captions: null    # COCO captions; without them, a captioner trains on the dialogs' captions
    val_captions: null
    train_source: null      # parallel text, one sentence per line
    train_target: null
    val_source: null
    val_target: null
    test_source: null
    test_target: null
    word_vectors: null      # a GloVe text file, as wide as model.embedding

companions:                 # other files on which dialog models are scored, anywhere on the disk
  dialogs: null             # a larger test set; the scores on the data's own test set are shown next to it
  answers: null             # answers to the test questions from another source, to use as the history
  pronouns: null            # VisPro's labels of the turns that pronouns refer to

unlabelled:                 # the challenges' test splits, under data.root
  questions: null
  dialogs: null
  images: []

sweep:
  seeds: [0]
  gammas: [0.2, 0.4, 0.5]   # the paper's VQA model, once for each γ of Eq. 6
  vqa_models: [updn, advreg, vda-noreg, vda-plus]  # also prior, rubi, lmh, vda-literal, vlm, vlm-tuned, or your models/NAME.py
  from_scratch: [lf, rva, mca-i-h, mvan]  # dialog models that start from random weights; claim (f) needs vda-scratch
  transferred: [vda-soft, vda, vda-plus]  # dialog models that start from transfer.from; NAME-gen writes its answers
  restarted: []             # control-start, the control of claim (f), which starts from vda-scratch
  dense: []                 # dialog models to fine-tune on dense relevance; each result is called NAME-dense
  writers: [no-attention, additive]  # the captioning and translation models of stages.writing

stages:                     # one job for each entry, so [] switches a stage off
  generate: [scenes]
  detector: [scenes]
  shards: [0, 1]
  splits: [v2, cp]
  noise: [words, turns]
  vqa_tables: [table1]
  dialog_tables: [table2, table3, histories, pronouns]
  vqa_figures: [tsne, gamma, answers, priors, regularizer]
  dialog_figures: [attention, regions, noise, gates]
  claims: [claims]
  pages: [index]            # the report page; it also writes categories.csv and mistakes.html
  writing: []               # captions, translation
  tests: []                 # vqa, dialog: the unlabelled splits to extract and tokenize
  submissions: []           # folders under data/models, such as dialog/vda/seed0

runtime:
  device: auto              # auto, cpu, cuda, or mps (Apple's GPU, untested)
  threads: 1                # CPU threads for each process
  precision: float32        # auto uses bfloat16 if the hardware supports it; the scenes' models are too small to gain from it

resume:
  seconds: 60               # the time between two checkpoints of a training

cluster:                    # what a job asks SLURM for
  gpus: false               # true asks for one GPU for each process of a job that runs a network
  networks: {memory_gb: 4, minutes: 60}
  others: {memory_gb: 2, minutes: 20}

scenes:
  seed: 0
  train_images: 3000
  val_images: 500
  questions_per_image: 8

detector:
  seed: 0
  steps: 1500

regions:
  extractor: torchvision    # torchvision, detr, grid, detectron2, imported or none
  weights: scenes           # torchvision: scenes or coco; detr, grid: a hub name or a folder; detectron2: zoo or a file
  config: COCO-Detection/faster_rcnn_R_101_C4_3x  # detectron2: a model-zoo name or a file
  python: .conda/detectron2/bin/python  # detectron2: the Python of the environment workflow/envs/detectron2.yaml
  stores: []                # imported: the names of feature files from `vda import-features`
  short_side: 384           # pixels; the scenes' detector has a size of its own
  threshold: 0.5            # keep regions with this confidence, but no fewer than `least` and no more than `most`
  least: 2
  most: 8

text:
  seed: 0                   # for sampling candidate answers, if the data has none
  min_word_count: 1
  max_tokens: 20

split:
  seed: 0
  versions: 1               # how many versions of a rebuilt CP split to make; the seeds use them in turn
  crossover: 0.02           # the share of each CP group that moves between train and test; 0 is the strict split
  held_out: 0.05            # the share of training images held out as the validation set
  shifted: 0.2              # the size of the validation set for choosing γ (whole CP groups), as a share of the test set's size
  min_answer_count: 1

noise:
  seed: 0
  max_rounds: 2
  max_words: 2
  amounts: [2, 4, 8]        # how many turns of each dialog are changed, for figures/noise.png
  levels: [10, 20, 30, 50, 70, 100]  # percentages of the history's words to replace, among which claim (d) chooses

model:
  embedding: 32
  width: 96
  layers: 1
  keep_regions: 4           # the k of the region gate
  gate_temperature: 1       # divides that gate's logits
  dropout: 0.1
  vqa_dropout: null         # a number replaces dropout in the VQA models
  club_weight: 0.001
  text_encoder: null        # for the vda models: a Hugging Face name or a folder; null for LSTMs
  fine_tune: false          # false keeps the text encoder frozen, and encodes each sentence once
  fine_tune_rate: 0.00001
  overrides:                # settings for individual models
    mca-i-h: {width: 48, blocks: 1, heads: 4, dropout: 0, learning_rate: 0.002}
    mvan: {width: 64}

pretrain:
  epochs: 6                 # the maximum; the epoch with the best validation score is kept
  patience: null            # stop after this many epochs with no better score; null never stops early
  min_steps: null           # the minimum training length, over which the warm-ups are spread; null spreads them over all epochs
  max_steps: null           # a number ends training after that many steps, for a quick trial
  batch_size: 128           # questions
  learning_rate: 0.003
  processes: 1              # how many processes share each batch, with one GPU each
  beta: 1.0
  beta_ramp: 0.5            # the share of min_steps (or of all epochs) over which β rises from a tenth of its value
  reading: entropy          # the interpretation of Eq. 6; also cross-entropy, fixed-head or shared-head
  by_picture: true          # true puts the questions about one image in the same batch

transfer:
  from: cp/vda-0.5          # SPLIT/MODEL, or SPLIT/vda-γ
  epochs: 6
  patience: null
  min_steps: null
  max_steps: null
  batch_size: 16            # dialogs
  learning_rate: 0.003
  processes: 1
  held_out: 0.05
  negatives: null           # wrong candidates sampled per training round; null for all
  beta: 0.5
  p_min: 0.01
  p_max: 0.8
  draws: 25                 # the M of Eq. 9
  kl_weight: 0.1            # null for 1 / model.width

vlm:                        # the pretrained models vlm, vlm-tuned and vlm-gated, which the sweep may list
  name: HuggingFaceTB/SmolVLM-256M-Instruct  # or a folder, NAME@URL or FILE.py:FUNCTION
  tiles: auto               # auto uses as many tiles as an image fills; true does as the model's processor does; false uses one
  lora_rank: 8
  epochs: 2
  patience: 1
  min_steps: 10
  max_steps: null
  learning_rate: 0.0003
  questions: {batch_size: 16, most_examples: null, most_held_out: 200}
  dialogs: {batch_size: 2, most_examples: null, most_held_out: 8}

scoring:
  metric: auto              # the scoring rule for written answers; also by-kind, vqa, exact, any, relaxed or anls
  first_dialogs: null       # a number scores every model on only that many dialogs, which helps with slow models
  history_dialogs: 30       # this many dialogs, from the start, are also answered with every kind of history

dense:
  epochs: 2
  patience: null
  min_steps: null
  max_steps: null
  batch_size: 16            # annotated rounds
  learning_rate: 0.001
  processes: 1

pairs:
  vocabulary: 4000          # subwords for each language
  max_tokens: 50
  held_out: 0.05            # the share held out for validation, if there is no validation file

writing:
  embedding: 192
  width: 256
  layers: 1
  dropout: 0.2
  epochs: 6
  patience: null
  min_steps: null
  max_steps: null
  batch_size: 64            # sentences
  learning_rate: 0.003
  processes: 1

decoding:
  beam: 5
  length_penalty: 1.0       # the best sentence has the highest log p / length ** this
