"""Training and evaluation, a job for each model, γ, split and seed."""


rule resolve:
    input:
        receipts_for("data/resolved/{kind}/{model}"),
    output:
        "data/resolved/{kind}/{model}/receipt.json",
    log:
        "logs/resolve/{kind}/{model}.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda resolve {wildcards.kind} {wildcards.model} |& tee {log}"


rule pretrain:
    input:
        receipts_for("data/models/vqa/{split}/{model}/seed{seed}"),
    output:
        "data/models/vqa/{split}/{model}/seed{seed}/receipt.json",
    log:
        "logs/pretrain/{split}/{model}/seed{seed}.log",
    threads: THREADS * PLAN.processes("pretrain")
    resources:
        **for_a_network(PLAN.processes("pretrain")),
    shell:
        "vda pretrain {wildcards.model} --split {wildcards.split} --seed {wildcards.seed} |& tee {log}"


rule pretrain_gamma:
    input:
        receipts_for("data/models/vqa/{split}/vda-{gamma}/seed{seed}"),
    output:
        "data/models/vqa/{split}/vda-{gamma}/seed{seed}/receipt.json",
    log:
        "logs/pretrain/{split}/vda-{gamma}/seed{seed}.log",
    priority: 1  # the transferred models wait for one of these
    threads: THREADS * PLAN.processes("pretrain")
    resources:
        **for_a_network(PLAN.processes("pretrain")),
    shell:
        "vda pretrain vda --gamma {wildcards.gamma} --split {wildcards.split} --seed {wildcards.seed} |& tee {log}"


rule transfer:
    input:
        receipts_for("data/models/dialog/{model}/seed{seed}"),
    output:
        "data/models/dialog/{model}/seed{seed}/receipt.json",
    log:
        "logs/transfer/{model}/seed{seed}.log",
    wildcard_constraints:
        model=r"[^/]+(?<!-dense)",
    # The slowest start first, so that no core waits long for the last.
    priority: lambda wildcards: {"mca-i-h": 3, "rva": 2}.get(wildcards.model, 1)
    threads: THREADS * PLAN.processes("transfer")
    resources:
        **for_a_network(PLAN.processes("transfer")),
    shell:
        "vda transfer {wildcards.model} --seed {wildcards.seed} |& tee {log}"


rule dense:
    input:
        receipts_for("data/models/dialog/{model}-dense/seed{seed}"),
    output:
        "data/models/dialog/{model}-dense/seed{seed}/receipt.json",
    log:
        "logs/dense/{model}/seed{seed}.log",
    threads: THREADS * PLAN.processes("dense")
    resources:
        **for_a_network(PLAN.processes("dense")),
    shell:
        "vda dense {wildcards.model} --seed {wildcards.seed} |& tee {log}"


rule evaluate_vqa:
    input:
        receipts_for("data/scores/vqa/{split}/{model}/seed{seed}"),
    output:
        "data/scores/vqa/{split}/{model}/seed{seed}/receipt.json",
    log:
        "logs/evaluate/vqa/{split}/{model}/seed{seed}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda evaluate vqa {wildcards.model} --split {wildcards.split} --seed {wildcards.seed} |& tee {log}"


rule evaluate_gamma:
    input:
        receipts_for("data/scores/vqa/{split}/vda-{gamma}/seed{seed}"),
    output:
        "data/scores/vqa/{split}/vda-{gamma}/seed{seed}/receipt.json",
    log:
        "logs/evaluate/vqa/{split}/vda-{gamma}/seed{seed}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda evaluate vqa vda --gamma {wildcards.gamma} --split {wildcards.split} --seed {wildcards.seed} |& tee {log}"


rule evaluate_dialog:
    input:
        receipts_for("data/scores/dialog/{model}/seed{seed}"),
    output:
        "data/scores/dialog/{model}/seed{seed}/receipt.json",
    log:
        "logs/evaluate/dialog/{model}/seed{seed}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda evaluate dialog {wildcards.model} --seed {wildcards.seed} |& tee {log}"
