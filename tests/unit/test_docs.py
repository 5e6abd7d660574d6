import re

import pytest
import yaml

from lab.workspace import PROJECT
from plugins.plugin_utils.inventory_spec import PLACES, spec_from
from support.reference import pages

DOCS = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def test_the_reference_is_current():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "run `make docs`"


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_are_valid(page):
    text, reference = page.read_text(), (PROJECT / "docs/variables.md").read_text()
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        variables = yaml.safe_load(example)
        variables = variables["gpu_nodes"]["vars"] if "gpu_nodes" in variables else variables
        assert [name for name in variables if f"`{name}`" not in reference] == []
        assert len(spec_from(variables)) > 1 or not set(variables) & set(PLACES)
