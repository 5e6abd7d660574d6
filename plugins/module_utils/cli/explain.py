"""gpunode explain"""

from __future__ import annotations

import argparse
import textwrap

from ..checks.registry import WITH_ACCEPTANCE, select
from ..output.explanation import paragraphs


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("gpunode explain", description="Says what a check measures, and why it matters.")
    parser.add_argument(
        "ids", metavar="ID", nargs="*", help="check ids, families or globs; with none, the ids are listed"
    )
    ids = parser.parse_args(arguments).ids
    entries = [
        "\n".join(
            [
                check.id,
                *(
                    textwrap.fill(text, 100, initial_indent=f"  {title:13}", subsequent_indent=" " * 15)
                    for title, text in paragraphs(check).items()
                ),
            ]
        )
        for check in select(ids, WITH_ACCEPTANCE)
    ]
    print("\n\n".join(entries) or "\n".join(WITH_ACCEPTANCE))
    return 0
