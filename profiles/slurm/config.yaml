# snakemake --profile profiles/slurm
# It adds to profiles/default. What each job asks for is under `cluster` in params.yaml.
executor: slurm
jobs: 32
resources:
  cpus: 100000  # the cores of the login node are no limit
latency-wait: 60
# default-resources:
#   slurm_partition: gpu
#   slurm_account: your-account
