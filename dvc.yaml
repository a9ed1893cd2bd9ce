# Written by vda from its table of stages. Each job depends on its recipe and on its inputs.
stages:
  recipes:
    cmd: vda recipes
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/tmp/recipes
  generate:
    matrix:
      name: ${stages.generate}
    cmd: vda generate
    deps:
      - data/tmp/recipes/scenes.json
    outs:
      - data/scenes
  index:
    cmd: vda index
    deps:
      - data/tmp/recipes/pictures.json
      - ${data.root}
    outs:
      - data/pictures
  tokenize:
    cmd: vda tokenize
    deps:
      - data/tmp/recipes/corpus.json
      - ${data.root}
      - data/pictures
    outs:
      - data/corpus
  split:
    matrix:
      name: ${stages.splits}
    cmd: vda split ${item.name}
    deps:
      - data/tmp/recipes/splits/${item.name}.json
      - data/corpus
    outs:
      - data/splits/${item.name}
  noise:
    matrix:
      kind: ${stages.noise}
    cmd: vda noise ${item.kind}
    deps:
      - data/tmp/recipes/noise/${item.kind}.json
      - data/corpus
    outs:
      - data/noise/${item.kind}
  companions:
    cmd: vda companions
    deps:
      - data/tmp/recipes/companions.json
      - data/corpus
      - data/pictures
    outs:
      - data/companions
  detector:
    matrix:
      name: ${stages.detector}
    cmd: vda detector
    deps:
      - data/tmp/recipes/detectors/scenes.json
      - ${data.root}/annotations
      - ${data.root}/images
    outs:
      - data/detectors/scenes
  extract:
    matrix:
      shard: ${stages.shards}
    cmd: vda extract ${item.shard}
    deps:
      - data/tmp/recipes/regions/${item.shard}.json
      - data/pictures
      - data/detectors
    outs:
      - data/regions/${item.shard}
  pretrain:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda pretrain ${item.model} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/vqa/${item.split}/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/splits/${item.split}
    outs:
      - data/models/vqa/${item.split}/${item.model}/seed${item.seed}
  evaluate_vqa:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa ${item.model} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/vqa/${item.split}/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/models/vqa/${item.split}/${item.model}/seed${item.seed}
    outs:
      - data/scores/vqa/${item.split}/${item.model}/seed${item.seed}
  pretrain_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda pretrain vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/splits/${item.split}
    outs:
      - data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
  evaluate_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/splits/${item.split}
      - data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
    outs:
      - data/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
  from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
  evaluate_from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/noise
      - data/companions
      - data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
  transfer:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/models/vqa/${transfer.from}/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
  evaluate_transferred:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/noise
      - data/companions
      - data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
  restart:
    matrix:
      model: ${sweep.restarted}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/models/dialog/vda-scratch/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
  evaluate_restarted:
    matrix:
      model: ${sweep.restarted}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/noise
      - data/companions
      - data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
  dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda dense ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}-dense/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}-dense/seed${item.seed}
  evaluate_dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model}-dense --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}-dense/seed${item.seed}.json
      - data/corpus
      - data/regions
      - data/noise
      - data/companions
      - data/models/dialog/${item.model}-dense/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}-dense/seed${item.seed}
  pair:
    matrix:
      task: ${stages.writing}
    cmd: vda pair ${item.task}
    deps:
      - data/tmp/recipes/pairs/${item.task}.json
      - ${data.root}
      - data/pictures
    outs:
      - data/pairs/${item.task}
  train_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda train ${item.task} ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/${item.task}/${item.model}/seed${item.seed}.json
      - data/pairs/${item.task}
      - data/regions
    outs:
      - data/models/${item.task}/${item.model}/seed${item.seed}
  evaluate_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda evaluate writer ${item.task} ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/${item.task}/${item.model}/seed${item.seed}.json
      - data/pairs/${item.task}
      - data/regions
      - data/models/${item.task}/${item.model}/seed${item.seed}
    outs:
      - data/scores/${item.task}/${item.model}/seed${item.seed}
  writer_report:
    matrix:
      name: ${stages.writing}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/scores/${item.name}
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv
      - reports/figures/${item.name}.png
  vqa_table:
    matrix:
      name: ${stages.vqa_tables}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/corpus
      - data/splits
      - data/scores/vqa
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv
  dialog_table:
    matrix:
      name: ${stages.dialog_tables}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/corpus
      - data/companions
      - data/scores/dialog
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv
  vqa_figure:
    matrix:
      name: ${stages.vqa_figures}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/corpus
      - data/splits
      - data/scores/vqa
    outs:
      - data/reports/${item.name}
      - reports/figures/${item.name}.png
  dialog_figure:
    matrix:
      name: ${stages.dialog_figures}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/scores/dialog
    outs:
      - data/reports/${item.name}
      - reports/figures/${item.name}.png
  claims:
    matrix:
      name: ${stages.claims}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/scores
    outs:
      - data/reports/${item.name}
      - reports/${item.name}.csv
  categories:
    matrix:
      name: ${stages.pages}
    cmd: vda report categories
    deps:
      - data/tmp/recipes/reports/categories.json
      - data/corpus
      - data/scores
    outs:
      - data/reports/categories
      - reports/categories.csv
  mistakes:
    matrix:
      name: ${stages.pages}
    cmd: vda report mistakes
    deps:
      - data/tmp/recipes/reports/mistakes.json
      - ${data.root}
      - data/corpus
      - data/scores
    outs:
      - data/reports/mistakes
      - reports/mistakes.html
  page:
    matrix:
      name: ${stages.pages}
    cmd: vda report index
    deps:
      - data/tmp/recipes/page.json
      - data/corpus
      - data/reports
    outs:
      - data/page
      - reports/index.html
      - reports/tables.tex
      - reports/metrics.json
      - reports/plots/gamma.csv
      - reports/plots/noise.csv
  unlabelled:
    matrix:
      task: ${stages.tests}
    cmd: vda unlabelled ${item.task}
    deps:
      - data/tmp/recipes/tests/${item.task}.json
      - ${data.root}
      - data/corpus
      - data/detectors
    outs:
      - data/tests/${item.task}
  submit:
    matrix:
      model: ${stages.submissions}
    cmd: vda submit ${item.model}
    deps:
      - data/tmp/recipes/submissions/${item.model}.json
      - data/corpus
      - data/tests
      - data/models/${item.model}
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
