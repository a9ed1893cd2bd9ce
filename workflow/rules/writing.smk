"""Captions and translation, for the tasks that stages.writing lists."""


rule pair:
    input:
        receipts_for("data/pairs/{task}"),
    output:
        "data/pairs/{task}/receipt.json",
    log:
        "logs/pair/{task}.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda pair {wildcards.task} |& tee {log}"


rule train_writer:
    input:
        receipts_for("data/models/{task}/{model}/seed{seed}"),
    output:
        "data/models/{task}/{model}/seed{seed}/receipt.json",
    log:
        "logs/train/{task}/{model}/seed{seed}.log",
    threads: THREADS * PLAN.processes("train_writer")
    resources:
        **for_a_network(PLAN.processes("train_writer")),
    shell:
        "vda train {wildcards.task} {wildcards.model} --seed {wildcards.seed} |& tee {log}"


rule evaluate_writer:
    input:
        receipts_for("data/scores/{task}/{model}/seed{seed}"),
    output:
        "data/scores/{task}/{model}/seed{seed}/receipt.json",
    log:
        "logs/evaluate/{task}/{model}/seed{seed}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda evaluate writer {wildcards.task} {wildcards.model} --seed {wildcards.seed} |& tee {log}"


rule writer_report:
    input:
        receipts_for("data/reports/{task}"),
    output:
        "data/reports/{task}/receipt.json",
        "reports/{task}.csv",
        "reports/figures/{task}.png",
    log:
        "logs/report/{task}.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda report {wildcards.task} |& tee {log}"
