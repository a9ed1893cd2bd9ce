# Generated scenes on two cores. The other presets start from this one.
sweep:
  vqa_models: [question-only, updn, advreg, vda-noreg, vda-ssl, vda-plus]
  from_scratch: [lf-blind, lf, rva, mca-i-h, mvan]
split: {versions: 10}
pretrain: {patience: 2, min_steps: 1000}
transfer: {patience: 2, min_steps: 1000}
dense: {patience: 2}
writing: {patience: 2, min_steps: 1000}
