# Where `regions.extractor: detectron2` runs. vda itself is not installed here.
#   micromamba create --yes --prefix ./.conda/detectron2 --file workflow/envs/detectron2.yaml
# The solver takes the CUDA builds on a machine with a driver. On a cluster's login node, which has
# none, first `export CONDA_OVERRIDE_CUDA=12.9`.
channels: [conda-forge]
dependencies:
  - python=3.12
  - detectron2=0.6
  - pytorch=2.10  # each build of detectron2 is tied to one minor version
  - setuptools<81  # its model zoo imports pkg_resources
  - beautifulsoup4  # for images inside a table
  - filelock
  - h5py
  - rich
  - safetensors
