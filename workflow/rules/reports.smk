"""The tables and figures."""


rule table:
    input:
        receipts_for("data/reports/{name}"),
    output:
        "data/reports/{name}/receipt.json",
        "reports/{name}.csv",
    log:
        "logs/report/{name}.log",
    wildcard_constraints:
        name=r"table\d",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda report {wildcards.name} |& tee {log}"


rule figure:
    input:
        receipts_for("data/reports/{name}"),
    output:
        "data/reports/{name}/receipt.json",
        "reports/figures/{name}.png",
    log:
        "logs/report/{name}.log",
    wildcard_constraints:
        name="tsne",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda report {wildcards.name} |& tee {log}"
