# Written by vda from its table of stages. A job depends on its recipe and on its inputs' hashes.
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
      - data/.contents/data/scenes
  index:
    cmd: vda index
    deps:
      - data/tmp/recipes/pictures.json
      - ${data.root}
    outs:
      - data/pictures
      - data/.contents/data/pictures
  tokenize:
    cmd: vda tokenize
    deps:
      - data/tmp/recipes/corpus.json
      - ${data.root}
      - data/.contents/data/pictures
    outs:
      - data/corpus
      - data/.contents/data/corpus
  split:
    matrix:
      name: ${stages.splits}
    cmd: vda split ${item.name}
    deps:
      - data/tmp/recipes/splits/${item.name}.json
      - data/.contents/data/corpus
    outs:
      - data/splits/${item.name}
      - data/.contents/data/splits/${item.name}
  noise:
    matrix:
      kind: ${stages.noise}
    cmd: vda noise ${item.kind}
    deps:
      - data/tmp/recipes/noise/${item.kind}.json
      - data/.contents/data/corpus
    outs:
      - data/noise/${item.kind}
      - data/.contents/data/noise/${item.kind}
  companions:
    cmd: vda companions
    deps:
      - data/tmp/recipes/companions.json
      - data/.contents/data/corpus
      - data/.contents/data/pictures
    outs:
      - data/companions
      - data/.contents/data/companions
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
      - data/.contents/data/detectors/scenes
  extract:
    matrix:
      shard: ${stages.shards}
    cmd: vda extract ${item.shard}
    deps:
      - data/tmp/recipes/regions/${item.shard}.json
      - data/.contents/data/pictures
      - data/.contents/data/detectors
    outs:
      - data/regions/${item.shard}
      - data/.contents/data/regions/${item.shard}
  pretrain:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda pretrain ${item.model} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/vqa/${item.split}/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/splits/${item.split}
    outs:
      - data/models/vqa/${item.split}/${item.model}/seed${item.seed}
      - data/.contents/data/models/vqa/${item.split}/${item.model}/seed${item.seed}
  evaluate_vqa:
    matrix:
      split: ${stages.splits}
      model: ${sweep.vqa_models}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa ${item.model} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/vqa/${item.split}/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/splits/${item.split}
      - data/.contents/data/models/vqa/${item.split}/${item.model}/seed${item.seed}
    outs:
      - data/scores/vqa/${item.split}/${item.model}/seed${item.seed}
      - data/.contents/data/scores/vqa/${item.split}/${item.model}/seed${item.seed}
  pretrain_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda pretrain vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/splits/${item.split}
    outs:
      - data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
      - data/.contents/data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
  evaluate_gamma:
    matrix:
      split: ${stages.splits}
      gamma: ${sweep.gammas}
      seed: ${sweep.seeds}
    cmd: vda evaluate vqa vda --gamma ${item.gamma} --split ${item.split} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/splits/${item.split}
      - data/.contents/data/models/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
    outs:
      - data/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
      - data/.contents/data/scores/vqa/${item.split}/vda-${item.gamma}/seed${item.seed}
  from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
  evaluate_from_scratch:
    matrix:
      model: ${sweep.from_scratch}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/noise
      - data/.contents/data/companions
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/scores/dialog/${item.model}/seed${item.seed}
  transfer:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/models/vqa/${transfer.from}/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
  evaluate_transferred:
    matrix:
      model: ${sweep.transferred}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/noise
      - data/.contents/data/companions
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/scores/dialog/${item.model}/seed${item.seed}
  restart:
    matrix:
      model: ${sweep.restarted}
      seed: ${sweep.seeds}
    cmd: vda transfer ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/models/dialog/vda-scratch/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
  evaluate_restarted:
    matrix:
      model: ${sweep.restarted}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/noise
      - data/.contents/data/companions
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}/seed${item.seed}
      - data/.contents/data/scores/dialog/${item.model}/seed${item.seed}
  dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda dense ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/dialog/${item.model}-dense/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/models/dialog/${item.model}/seed${item.seed}
    outs:
      - data/models/dialog/${item.model}-dense/seed${item.seed}
      - data/.contents/data/models/dialog/${item.model}-dense/seed${item.seed}
  evaluate_dense:
    matrix:
      model: ${sweep.dense}
      seed: ${sweep.seeds}
    cmd: vda evaluate dialog ${item.model}-dense --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/dialog/${item.model}-dense/seed${item.seed}.json
      - data/.contents/data/corpus
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/noise
      - data/.contents/data/companions
      - data/.contents/data/models/dialog/${item.model}-dense/seed${item.seed}
    outs:
      - data/scores/dialog/${item.model}-dense/seed${item.seed}
      - data/.contents/data/scores/dialog/${item.model}-dense/seed${item.seed}
  pair:
    matrix:
      task: ${stages.writing}
    cmd: vda pair ${item.task}
    deps:
      - data/tmp/recipes/pairs/${item.task}.json
      - ${data.root}
      - data/.contents/data/pictures
    outs:
      - data/pairs/${item.task}
      - data/.contents/data/pairs/${item.task}
  train_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda train ${item.task} ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/models/${item.task}/${item.model}/seed${item.seed}.json
      - data/.contents/data/pairs/${item.task}
      - data/.contents/data/regions
      - data/.contents/data/pictures
    outs:
      - data/models/${item.task}/${item.model}/seed${item.seed}
      - data/.contents/data/models/${item.task}/${item.model}/seed${item.seed}
  evaluate_writer:
    matrix:
      task: ${stages.writing}
      model: ${sweep.writers}
      seed: ${sweep.seeds}
    cmd: vda evaluate writer ${item.task} ${item.model} --seed ${item.seed}
    deps:
      - data/tmp/recipes/scores/${item.task}/${item.model}/seed${item.seed}.json
      - data/.contents/data/pairs/${item.task}
      - data/.contents/data/regions
      - data/.contents/data/pictures
      - data/.contents/data/models/${item.task}/${item.model}/seed${item.seed}
    outs:
      - data/scores/${item.task}/${item.model}/seed${item.seed}
      - data/.contents/data/scores/${item.task}/${item.model}/seed${item.seed}
  writer_report:
    matrix:
      name: ${stages.writing}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/.contents/data/scores/${item.name}
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/${item.name}.csv:
          persist: true
      - reports/figures/${item.name}.png:
          persist: true
      - reports/figures/${item.name}.pdf:
          persist: true
  vqa_table:
    matrix:
      name: ${stages.vqa_tables}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/.contents/data/corpus
      - data/.contents/data/splits
      - data/.contents/data/scores/vqa
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/${item.name}.csv:
          persist: true
  dialog_table:
    matrix:
      name: ${stages.dialog_tables}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/.contents/data/corpus
      - data/.contents/data/companions
      - data/.contents/data/scores/dialog
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/${item.name}.csv:
          persist: true
  vqa_figure:
    matrix:
      name: ${stages.vqa_figures}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/.contents/data/corpus
      - data/.contents/data/splits
      - data/.contents/data/scores/vqa
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/figures/${item.name}.png:
          persist: true
      - reports/figures/${item.name}.pdf:
          persist: true
  dialog_figure:
    matrix:
      name: ${stages.dialog_figures}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - ${data.root}
      - data/.contents/data/scores/dialog
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/figures/${item.name}.png:
          persist: true
      - reports/figures/${item.name}.pdf:
          persist: true
  claims:
    matrix:
      name: ${stages.claims}
    cmd: vda report ${item.name}
    deps:
      - data/tmp/recipes/reports/${item.name}.json
      - data/.contents/data/scores
    outs:
      - data/reports/${item.name}
      - data/.contents/data/reports/${item.name}
      - reports/${item.name}.csv:
          persist: true
      - reports/${item.name}-comparisons.csv:
          persist: true
      - reports/${item.name}-seeds.csv:
          persist: true
  categories:
    matrix:
      name: ${stages.pages}
    cmd: vda report categories
    deps:
      - data/tmp/recipes/reports/categories.json
      - data/.contents/data/corpus
      - data/.contents/data/scores
    outs:
      - data/reports/categories
      - data/.contents/data/reports/categories
      - reports/categories.csv:
          persist: true
  mistakes:
    matrix:
      name: ${stages.pages}
    cmd: vda report mistakes
    deps:
      - data/tmp/recipes/reports/mistakes.json
      - ${data.root}
      - data/.contents/data/corpus
      - data/.contents/data/scores
    outs:
      - data/reports/mistakes
      - data/.contents/data/reports/mistakes
      - reports/mistakes.html:
          persist: true
  page:
    matrix:
      name: ${stages.pages}
    cmd: vda report index
    deps:
      - data/tmp/recipes/page.json
      - data/.contents/data/corpus
      - data/.contents/data/reports
    outs:
      - data/page
      - data/.contents/data/page
      - reports/index.html:
          persist: true
      - reports/tables.tex:
          persist: true
      - reports/tables.md:
          persist: true
      - reports/metrics.json:
          persist: true
      - reports/plots/gamma.csv:
          persist: true
      - reports/plots/noise.csv:
          persist: true
  unlabelled:
    matrix:
      task: ${stages.tests}
    cmd: vda unlabelled ${item.task}
    deps:
      - data/tmp/recipes/tests/${item.task}.json
      - ${data.root}
      - data/.contents/data/corpus
      - data/.contents/data/pictures
      - data/.contents/data/detectors
    outs:
      - data/tests/${item.task}
      - data/.contents/data/tests/${item.task}
  submit:
    matrix:
      model: ${stages.submissions}
    cmd: vda submit ${item.model}
    deps:
      - data/tmp/recipes/submissions/${item.model}.json
      - data/.contents/data/corpus
      - data/.contents/data/pictures
      - data/.contents/data/tests
      - data/.contents/data/models/${item.model}
    outs:
      - data/submissions/${item.model}
      - data/.contents/data/submissions/${item.model}
      - reports/submissions/${item.model}.json:
          persist: true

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
