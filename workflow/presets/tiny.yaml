# Every stage in about two minutes, for tests. Its models learn almost nothing.
data: {name: tiny-scenes}
sweep: {gammas: [0.5], vqa_models: [updn], from_scratch: [], transferred: [vda-soft, vda]}
scenes: {train_images: 120, val_images: 30}
detector: {steps: 20}
model: {embedding: 16, width: 32, overrides: {mca-i-h: {blocks: 1, heads: 2}}}
pretrain: {epochs: 2, min_steps: null}
transfer: {epochs: 2, min_steps: null}
writing: {embedding: 16, width: 32, epochs: 2, min_steps: null}
scoring: {history_dialogs: 2}
