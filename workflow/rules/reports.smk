"""The tables, the figures, the claims and the page."""


rule table:
    input:
        receipts_for("data/reports/{name}"),
    output:
        "data/reports/{name}/receipt.json",
        "reports/{name}.csv",
    log:
        "logs/report/{name}.log",
    wildcard_constraints:
        name=r"table\d|claims",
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
        name="tsne|gamma|answers|priors|attention|regions|noise",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda report {wildcards.name} |& tee {log}"


rule page:
    input:
        receipts_for("data/page"),
    output:
        "data/page/receipt.json",
        [f"reports/{name}" for name in PAGE_FILES],
    log:
        "logs/report/index.log",
    threads: 1
    resources:
        **LIGHT,
    shell:
        "vda report index |& tee {log}"


onsuccess:
    from vda.reports.doubts import doubts
    from vda.reports.tables import load_table

    Ledger(PLAN).write_digests(as_used=True)  # for `dvc commit`
    stale = Ledger(PLAN).stale()
    tables = [job.exports[0] for job in PLAN.jobs if job.stage == "table" and job not in stale]
    for doubt in doubts({path.stem: load_table(path) for path in tables}):
        say(doubt)
