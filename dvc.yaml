# The same jobs as the Snakefile's, one for each entry of the lists in params.yaml.
# A stage that gathers many jobs depends on the folder above them, since DVC takes no list there.
stages:
  # DVC cannot depend on a hub model, or on a path that may not exist, so it depends on their hashes.
  digest:
    cmd: vda digest
    always_changed: true
    outs:
      - data/tmp/weights

  generate:
    matrix:
      name: ${stages.generate}
    cmd: vda generate
    params: [scenes]
    deps:
      - src/vda/scenes
      - src/vda/stages/generate.py
    outs:
      - data/${item.name}

  index:
    cmd: vda index
    params: [data.images, regions.extractor, regions.stores]
    deps:
      - ${data.root}
      - data/imported
      - src/vda/formats/pictures.py
      - src/vda/nn/batches.py
      - src/vda/nn/hosted.py
      - src/vda/nn/trie.py
      - src/vda/regions/store.py
      - src/vda/stages/index.py
    outs:
      - data/pictures

  tokenize:
    cmd: vda tokenize
    params: [data.files, text, model.embedding]
    deps:
      - ${data.root}
      - data/pictures
      - src/vda/corpus/candidates.py
      - src/vda/corpus/dialogs.py
      - src/vda/corpus/questions.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/stages/tokenize.py
    outs:
      - data/corpus

  split:
    matrix:
      split: ${stages.splits}
    cmd: vda split ${item.split}
    params: [split]
    deps:
      - data/corpus
      - src/vda/corpus/changing_priors.py
      - src/vda/corpus/holdout.py
      - src/vda/corpus/questions.py
      - src/vda/corpus/split.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/metrics/vqa.py
      - src/vda/stages/split.py
    outs:
      - data/splits/${item.split}

  noise:
    matrix:
      name: ${stages.noise}
    cmd: vda noise ${item.name}
    params: [noise]
    deps:
      - data/corpus
      - src/vda/corpus/dialogs.py
      - src/vda/corpus/noise.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/stages/noise.py
    outs:
      - data/noise/${item.name}

  detector:
    matrix:
      name: ${stages.detector}
    cmd: vda detector
    params: [detector, runtime]
    deps:
      - ${data.root}
      - src/vda/formats/coco.py
      - src/vda/formats/pictures.py
      - src/vda/formats/records.py
      - src/vda/regions/extractor.py
      - src/vda/regions/small_detector.py
      - src/vda/stages/detector.py
      - src/vda/training/devices.py
    outs:
      - data/detectors/${item.name}

  extract:
    matrix:
      shard: ${stages.shards}
    cmd: vda extract ${item.shard}
    params: [regions, stages.shards, runtime]
    deps:
      - data/pictures
      - data/detectors
      - data/tmp/weights/regions
      - src/vda/formats/coco.py
      - src/vda/formats/pickles.py
      - src/vda/formats/pictures.py
      - src/vda/formats/records.py
      - src/vda/nn/batches.py
      - src/vda/nn/hosted.py
      - src/vda/nn/trie.py
      - src/vda/regions
      - src/vda/stages/extract.py
      - src/vda/stages/extract_detectron2.py
      - src/vda/training/devices.py
    outs:
      - data/regions/${item.shard}

  resolve_vqa:
    matrix:
      model: ${sweep.vqa_models}
    cmd: vda resolve vqa ${item.model}
    deps:
      - models
      - src/vda/stages/resolve.py
    outs:
      - data/resolved/vqa/${item.model}

  resolve_from_scratch:
    matrix:
      model: ${sweep.from_scratch}
    cmd: vda resolve dialog ${item.model}
    deps:
      - models
      - src/vda/stages/resolve.py
    outs:
      - data/resolved/dialog/${item.model}

  resolve_transferred:
    matrix:
      model: ${sweep.transferred}
    cmd: vda resolve dialog ${item.model}
    deps:
      - models
      - src/vda/stages/resolve.py
    outs:
      - data/resolved/dialog/${item.model}

  pretrain:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda pretrain ${item.model} --split ${item.split} --seed ${item.seed}
    params: [model, pretrain, regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/resolved/vqa/${item.model}
      - data/tmp/weights/vqa/${item.model}
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/resident.py
      - src/vda/regions/store.py
      - src/vda/stages/building.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/stages/pretrain.py
      - src/vda/training/answering.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
    outs:
      - data/models/vqa/${item.split}/${item.model}/seed${item.seed}

  evaluate_vqa:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa ${item.model} --split ${item.split} --seed ${item.seed}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/models/vqa/${item.split}/${item.model}/seed${item.seed}
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_vqa.py
      - src/vda/stages/inputs.py
      - src/vda/training/answering.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/sentences.py
    outs:
      - data/scores/vqa/${item.split}/${item.model}/seed${item.seed}

  pretrain_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda pretrain vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    params: [model, pretrain, regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/tmp/weights/vqa/vda
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/resident.py
      - src/vda/regions/store.py
      - src/vda/stages/building.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/stages/pretrain.py
      - src/vda/training/answering.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
    outs:
      - data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}

  evaluate_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_vqa.py
      - src/vda/stages/inputs.py
      - src/vda/training/answering.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/sentences.py
    outs:
      - data/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}

  from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    params: [model, transfer, regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/resolved/dialog/${item.model}
      - data/tmp/weights/dialog/${item.model}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/resident.py
      - src/vda/regions/store.py
      - src/vda/stages/building.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/stages/transfer.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}

  evaluate_from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/noise
      - data/models/dialog/${item.model}/seed${item.seed}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_dialog.py
      - src/vda/stages/inputs.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/sentences.py
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}

  transfer:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    params: [model, transfer, regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/models/vqa/${transfer.from}/seed${item.seed}
      - data/resolved/dialog/${item.model}
      - data/tmp/weights/dialog/${item.model}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/resident.py
      - src/vda/regions/store.py
      - src/vda/stages/building.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/stages/transfer.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}

  evaluate_transferred:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/noise
      - data/models/dialog/${item.model}/seed${item.seed}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_dialog.py
      - src/vda/stages/inputs.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/sentences.py
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}

  dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda dense ${item.model} --seed ${item.seed}
    params: [model, dense, transfer.held_out, regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/models/dialog/${item.model}/seed${item.seed}
      - data/tmp/weights/dialog/${item.model}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/dense.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
    outs:
      - data/models/dialog/${item.model}-dense/seed${item.seed}

  evaluate_dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model}-dense --seed ${item.seed}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/regions
      - data/noise
      - data/models/dialog/${item.model}-dense/seed${item.seed}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_dialog.py
      - src/vda/stages/inputs.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/sentences.py
    outs:
      - data/scores/dialog/${item.model}-dense/seed${item.seed}

  vqa_table:
    matrix:
      name: ${stages.vqa_tables}
    cmd: vda report ${item.name}
    params: [data.name, stages.splits, sweep.seeds, sweep.gammas, sweep.vqa_models, data.files]
    deps:
      - data/corpus
      - data/splits
      - data/scores/vqa
      - src/vda/corpus/changing_priors.py
      - src/vda/corpus/dialogs.py
      - src/vda/corpus/holdout.py
      - src/vda/corpus/questions.py
      - src/vda/corpus/split.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/metrics/ranking.py
      - src/vda/metrics/vqa.py
      - src/vda/reports/doubts.py
      - src/vda/reports/floors.py
      - src/vda/reports/tables.py
      - src/vda/stages/table.py
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv

  dialog_table:
    matrix:
      name: ${stages.dialog_tables}
    cmd: vda report ${item.name}
    params: [data.name, sweep.seeds, sweep.from_scratch, sweep.transferred, sweep.dense]
    deps:
      - data/corpus
      - data/scores/dialog
      - src/vda/corpus/changing_priors.py
      - src/vda/corpus/dialogs.py
      - src/vda/corpus/holdout.py
      - src/vda/corpus/questions.py
      - src/vda/corpus/split.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/metrics/ranking.py
      - src/vda/metrics/vqa.py
      - src/vda/reports/doubts.py
      - src/vda/reports/floors.py
      - src/vda/reports/tables.py
      - src/vda/stages/table.py
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv

  vqa_figure:
    matrix:
      name: ${stages.vqa_figures}
    cmd: vda report ${item.name}
    params: [data.name, sweep.seeds, stages.splits, sweep.gammas, sweep.vqa_models]
    deps:
      - ${data.root}
      - data/corpus
      - data/splits
      - data/scores/vqa
      - src/vda/corpus/changing_priors.py
      - src/vda/corpus/holdout.py
      - src/vda/corpus/questions.py
      - src/vda/corpus/split.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/metrics/clusters.py
      - src/vda/metrics/vqa.py
      - src/vda/reports/answers.py
      - src/vda/reports/drawing.py
      - src/vda/reports/priors.py
      - src/vda/reports/tables.py
      - src/vda/reports/trends.py
      - src/vda/reports/tsne.py
      - src/vda/stages/vqa_figure.py
    outs:
      - data/reports/${item.name}
      - reports/figures/${item.name}.png

  dialog_figure:
    matrix:
      name: ${stages.dialog_figures}
    cmd: vda report ${item.name}
    params: [data.name, sweep.seeds, sweep.from_scratch, sweep.transferred, sweep.dense]
    deps:
      - ${data.root}
      - data/scores/dialog
      - src/vda/formats
      - src/vda/reports/boxes.py
      - src/vda/reports/drawing.py
      - src/vda/reports/history.py
      - src/vda/reports/regions.py
      - src/vda/reports/tables.py
      - src/vda/reports/trends.py
      - src/vda/stages/dialog_figure.py
    outs:
      - data/reports/${item.name}
      - reports/figures/${item.name}.png

  claims:
    matrix:
      name: ${stages.claims}
    cmd: vda report ${item.name}
    params: [data.name, sweep.seeds, stages.splits, sweep.gammas, sweep.vqa_models, sweep.from_scratch, sweep.transferred, sweep.dense, data.files, model]
    deps:
      - data/scores
      - src/vda/metrics/clusters.py
      - src/vda/metrics/intervals.py
      - src/vda/reports/claims.py
      - src/vda/reports/tables.py
      - src/vda/stages/claims.py
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv

  page:
    matrix:
      name: ${stages.pages}
    cmd: vda report ${item.name}
    params: [data, sweep, stages, regions, noise, model, pretrain, transfer]
    deps:
      - data/corpus
      - data/reports
      - src/vda/formats/records.py
      - src/vda/reports/departures.py
      - src/vda/reports/display.py
      - src/vda/reports/doubts.py
      - src/vda/reports/page.html
      - src/vda/reports/page.py
      - src/vda/reports/quoted.py
      - src/vda/reports/tables.py
      - src/vda/stages/page.py
    outs:
      - data/page
      - reports/index.html
      - reports/tables.tex
      - reports/metrics.json
      - reports/plots/gamma.csv
      - reports/plots/noise.csv

  pair:
    matrix:
      task: ${stages.writing}
    cmd: vda pair ${item.task}
    params: [data.files, pairs]
    deps:
      - ${data.root}
      - data/pictures
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics/vqa.py
      - src/vda/nn/batches.py
      - src/vda/nn/hosted.py
      - src/vda/nn/trie.py
      - src/vda/regions/store.py
      - src/vda/stages/pair.py
    outs:
      - data/pairs/${item.task}

  train_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda train ${item.task} ${item.model} --seed ${item.seed}
    params: [writing, regions.extractor, runtime]
    deps:
      - data/pairs/${item.task}
      - data/regions
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/text
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/fitting.py
      - src/vda/stages/inputs.py
      - src/vda/stages/pair_inputs.py
      - src/vda/stages/train_writer.py
      - src/vda/training/checkpoint.py
      - src/vda/training/descent.py
      - src/vda/training/devices.py
      - src/vda/training/loop.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/schedule.py
      - src/vda/training/sentences.py
      - src/vda/training/team.py
      - src/vda/training/writing.py
    outs:
      - data/models/${item.task}/${item.model}/seed${item.seed}

  evaluate_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda evaluate writer ${item.task} ${item.model} --seed ${item.seed}
    params: [decoding, regions.extractor, runtime]
    deps:
      - data/pairs/${item.task}
      - data/regions
      - data/models/${item.task}/${item.model}/seed${item.seed}
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/text
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/evaluate_writer.py
      - src/vda/stages/inputs.py
      - src/vda/stages/pair_inputs.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/sentences.py
      - src/vda/training/writing.py
    outs:
      - data/scores/${item.task}/${item.model}/seed${item.seed}

  writer_report:
    matrix:
      task: ${stages.writing}
    cmd: vda report ${item.task}
    params: [data.name, sweep.seeds, sweep.writers]
    deps:
      - ${data.root}
      - data/scores/${item.task}
      - src/vda/formats/pictures.py
      - src/vda/reports/attention.py
      - src/vda/reports/tables.py
      - src/vda/stages/writer_report.py
    outs:
      - data/reports/${item.task}
      - reports/${item.task}.csv
      - reports/figures/${item.task}.png

  unlabelled:
    matrix:
      task: ${stages.tests}
    cmd: vda unlabelled ${item.task}
    params: [unlabelled, regions, runtime]
    deps:
      - ${data.root}
      - data/corpus
      - data/detectors
      - data/tmp/weights/regions
      - src/vda/corpus/dialogs.py
      - src/vda/corpus/tokenizer.py
      - src/vda/formats
      - src/vda/nn/batches.py
      - src/vda/nn/hosted.py
      - src/vda/nn/trie.py
      - src/vda/regions
      - src/vda/stages/extract.py
      - src/vda/stages/extract_detectron2.py
      - src/vda/stages/unlabelled.py
      - src/vda/training/devices.py
    outs:
      - data/tests/${item.task}

  submit:
    matrix:
      model: ${stages.submissions}
    cmd: vda submit ${item.model}
    params: [regions.extractor, runtime]
    deps:
      - data/corpus
      - data/tests
      - data/models/${item.model}
      - src/vda/ablations.py
      - src/vda/corpus
      - src/vda/formats
      - src/vda/metrics
      - src/vda/models/blueprint.py
      - src/vda/models/core.py
      - src/vda/models/dialog
      - src/vda/models/vqa
      - src/vda/nn
      - src/vda/regions/store.py
      - src/vda/stages/inputs.py
      - src/vda/stages/submit.py
      - src/vda/training/devices.py
      - src/vda/training/model_folder.py
      - src/vda/training/peeking.py
      - src/vda/training/precision.py
      - src/vda/training/ranking.py
      - src/vda/training/sentences.py
    outs:
      - data/submissions/${item.model}
      - reports/submissions/${item.model}.json

metrics:
  - reports/metrics.json

plots:
  - Accuracy against gamma:
      x: gamma
      y:
        reports/plots/gamma.csv: [in_domain, test]
      y_label: accuracy
  - MRR against noise:
      template: workflow/plots/noise.json
      x: amount
      y:
        reports/plots/noise.csv: mrr
