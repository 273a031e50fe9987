"""What the flaky and the metric stage do alike with a finding, since neither can trust a single trial."""

from dataclasses import replace

from repro.stages.boundary import cross_check
from repro.stages.finding import Finding


def without_rows(finding: Finding, *labels: str) -> Finding:
    return replace(finding, evidence=tuple(row for row in finding.evidence if row.label not in labels))


def checked(finding: Finding, good: int, bad: int) -> Finding:
    """After the cross-check. The date axis has none: there, the search over packages that follows is the check."""
    if finding.summary.axis == "date" or not (finding.good and finding.good.job and finding.bad and finding.bad.job):
        return finding
    return replace(cross_check(finding, good, bad), weigh=finding.weigh, hunt=finding.hunt)
