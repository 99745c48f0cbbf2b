"""How does a check become one HTML file?"""

from softstep.model.faults import Check
from softstep.results.check.groups import groups_of
from softstep.results.templating import standalone, templates_of


def document(check: Check) -> str:
    return standalone(templates_of("softstep.results.check"), "check", c=check, groups=groups_of(check.findings))
