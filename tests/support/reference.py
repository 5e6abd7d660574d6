"""Writes the docs' reference pages from the code: `make docs`."""

import re

import yaml

from ansible_collections.gpunode.toolkit.plugins.module_utils.checks.registry import WITH_ACCEPTANCE
from ansible_collections.gpunode.toolkit.plugins.module_utils.output.explanation import paragraphs
from lab.workspace import PROJECT
from plugins.doc_fragments.common import ModuleDocFragment

GENERATED = "<!-- Written by `make docs`. Edit the code, not this page. -->"


def variables():
    specs = {
        role.name: yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
        for role in sorted((PROJECT / "roles").iterdir())
    }
    shared = {
        name: option
        for spec in specs.values()
        for name, option in spec["options"].items()
        if name.startswith("gpunode_")
    }
    shared["gpunode_hosts"] = {
        "description": "The group or pattern that the playbooks work on. Give it with -e.",
        "default": "gpu_nodes",
    }
    shared["gpunode_batch"] = {
        "description": "How many hosts upgrade_driver.yml and bios.yml take at a time, after the canary. Give it with -e.",
        "default": "10%",
    }
    shared["gpunode_report_dir"] = {
        "description": "A folder on the controller in which the playbooks keep their report."
    }
    lines = [
        "# Roles and variables",
        "",
        GENERATED,
        "",
        "Every role works alone as `gpunode.toolkit.NAME`, and those in `site.yml` have a tag of their name.",
    ]
    lines += ["", "## Shared", *_table(shared)]
    for role, spec in specs.items():
        lines += [
            "",
            f"## {role}",
            "",
            f"{spec['short_description']}.",
            *_table({name: option for name, option in spec["options"].items() if name not in shared}),
        ]
    return lines


def _table(options):
    def row(name, option):
        default = (
            f"`{yaml.safe_dump(option['default'], default_flow_style=True).splitlines()[0]}`"
            if "default" in option
            else ""
        )
        words = option["description"]
        return f"| `{name}` | {default} | {words if isinstance(words, str) else ' '.join(words)} |"

    return (
        ["", "| Variable | Default | Meaning |", "|---|---|---|", *(row(*entry) for entry in sorted(options.items()))]
        if options
        else []
    )


def checks():
    lines = [
        "# The checks",
        "",
        GENERATED,
        "",
        "[Checking a machine](checking.md) says how to raise, lower, tune and waive them.",
    ]
    for check in WITH_ACCEPTANCE.values():
        lines += ["", f"## {check.id}", "", *(f"- **{title}:** {text}" for title, text in paragraphs(check).items())]
    return lines


def modules():
    lines = [
        "# Modules",
        "",
        GENERATED,
        "",
        "`ansible-doc gpunode.toolkit.NAME` has each one's examples and results. All support check mode.",
    ]
    shared = {
        name.lower(): yaml.safe_load(text)["options"]
        for name, text in vars(ModuleDocFragment).items()
        if name.isupper()
    }
    for path in sorted((PROJECT / "plugins/modules").glob("*.py")):
        about = yaml.safe_load(re.search(r'DOCUMENTATION = r"""(.*?)"""', path.read_text(), re.DOTALL)[1])
        options = dict(about.get("options", {}))
        for fragment in about.get("extends_documentation_fragment", ()):
            options.update(shared.get(fragment.rpartition(".")[2], {}))
        text = "\n".join(["", f"## {about['module']}", "", f"{about['short_description']}.", *_table(options)])
        lines.append(re.sub(r"\b(?:C|O|V|RV|P)\(([^)]*)\)", r"`\1`", text).replace("| Variable |", "| Option |"))
    return lines


def pages():
    return {
        PROJECT / "docs" / name: "\n".join(write()) + "\n"
        for name, write in (("variables.md", variables), ("checks.md", checks), ("modules.md", modules))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
