"""Results for the challenge servers, from the models that stages.submissions lists."""


rule unlabelled:
    input:
        receipts_for("data/tests/{kind}"),
    output:
        "data/tests/{kind}/receipt.json",
    log:
        "logs/unlabelled/{kind}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda unlabelled {wildcards.kind} |& tee {log}"


rule submit:
    input:
        receipts_for("data/submissions/{trained}"),
    output:
        "data/submissions/{trained}/receipt.json",
        "reports/submissions/{trained}.json",
    log:
        "logs/submit/{trained}.log",
    threads: THREADS
    resources:
        **for_a_network(),
    shell:
        "vda submit {wildcards.trained} |& tee {log}"
