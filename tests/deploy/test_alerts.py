import re
import subprocess

import yaml

from gateway.observe import health
from tests.support import needs
from tests.support.prometheus import SHIPPED

DOCS = SHIPPED.parents[1] / "docs"
RULES = {rule["alert"]: rule for rule in yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"][0]["rules"]}


def promtool(*arguments: str) -> None:
    result = subprocess.run([needs.program("promtool"), *arguments], cwd=SHIPPED, capture_output=True, text=True)
    assert result.returncode == 0 and "WARNING" not in result.stdout + result.stderr, result.stdout + result.stderr


def test_the_scrape_config_and_its_rules_are_valid():
    promtool("check", "config", "prometheus.yml")


def test_the_alerts_behave_as_their_cases_say():
    promtool("test", "rules", "alerts_test.yml")


def test_every_alert_has_a_firing_case_and_a_quiet_one():
    cases = yaml.safe_load((SHIPPED / "alerts_test.yml").read_text())["tests"]
    covered = {(each["alertname"], bool(each["exp_alerts"])) for case in cases for each in case["alert_rule_test"]}
    assert covered == {(name, fires) for name in RULES for fires in (True, False)}


def test_every_alert_leads_to_its_entry_in_the_runbook():
    entries = re.findall(r"(?m)^## (\w+)\n\n\*\*(\w+)\.\*\*", (DOCS / "alerts.md").read_text())
    assert entries == [(name, rule["labels"]["severity"].title()) for name, rule in RULES.items()]
    for name, rule in RULES.items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"


def test_the_alerts_use_only_metrics_and_label_values_that_exist():
    """A rule and its cases could share a misspelling. Other tests keep these pages equal to what is exported."""
    pages = (DOCS / "metrics.md").read_text() + (DOCS / "troubleshooting.md").read_text()
    expressions = " ".join(rule["expr"] for rule in RULES.values())
    words = re.findall(r"(longhaul_\w+?)(?:_bucket)?\b", expressions)
    words += "|".join(re.findall(r'(?:kind|outcome|class|reason)[=!~]+"(.*?)"', expressions)).split("|")
    assert [word for word in words if f"| `{word}` |" not in pages] == []


def test_whatever_status_would_list_has_an_alert():
    with_the_peer_or_lan_named = {
        "lan_down": "longhaul_lan_up == 0",
        "peer_down": "longhaul_peer_up == 0",
        "overload": "longhaul_peer_overload_level >= 2",
        **dict.fromkeys(("shared_port", "stale_session", "idle_hub"), 'longhaul_problems{kind=~"shared_port|stale'),
        "loss": f"longhaul_peer_loss_ratio >= {health.HEAVY_LOSS} ",
    }
    for kind in health.KINDS:
        start = with_the_peer_or_lan_named.get(kind, f'longhaul_problems{{kind="{kind}"}} > 0')
        severities = [rule["labels"]["severity"] for rule in RULES.values() if rule["expr"].startswith(start)]
        assert severities == ["critical" if kind in health.FAULTS else "warning"], kind


def test_a_fault_at_another_site_is_as_grave_as_one_here():
    for name in "LonghaulSiteFault", "LonghaulSiteWarning":
        assert f'"{"|".join(health.FAULTS)}"' in RULES[name]["expr"]
