"""From raw files to regions and integer arrays."""


rule generate:
    input:
        receipts_for("data/scenes"),
    output:
        "data/scenes/receipt.json",
    log:
        "logs/generate.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda generate |& tee {log}"


rule detector:
    input:
        receipts_for("data/detectors/scenes"),
    output:
        "data/detectors/scenes/receipt.json",
    log:
        "logs/detector.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda detector |& tee {log}"


rule index:
    input:
        receipts_for("data/pictures"),
    output:
        "data/pictures/receipt.json",
    log:
        "logs/index.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda index |& tee {log}"


rule extract:
    input:
        receipts_for("data/regions/{shard}"),
    output:
        "data/regions/{shard}/receipt.json",
    log:
        "logs/extract/{shard}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda extract {wildcards.shard} |& tee {log}"


rule tokenize:
    input:
        receipts_for("data/corpus"),
    output:
        "data/corpus/receipt.json",
    log:
        "logs/tokenize.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda tokenize |& tee {log}"


rule split:
    input:
        receipts_for("data/splits/{split}"),
    output:
        "data/splits/{split}/receipt.json",
    log:
        "logs/split/{split}.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda split {wildcards.split} |& tee {log}"


rule noise:
    input:
        receipts_for("data/noise/{noise}"),
    output:
        "data/noise/{noise}/receipt.json",
    log:
        "logs/noise/{noise}.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda noise {wildcards.noise} |& tee {log}"
