# Receipts decide what is out of date, and tell Snakemake through file times alone.
rerun-triggers: [mtime]
# After a crash the same command goes on. The Snakefile holds a lock that dies with its process.
rerun-incomplete: true
nolock: true
scheduler: greedy
