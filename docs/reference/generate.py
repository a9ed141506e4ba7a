"""Writes the pages in this folder from the kinds' models: `python docs/reference/generate.py`."""

# The root is the package, so the checker cannot find it by its name.
# pyright: reportMissingImports=false

from pathlib import Path

from moorage.sdk.registry import KINDS, kind_named
from moorage.stacks.loader.expansion import declarable
from moorage.stacks.loader.reference import CHANGES, kind_section, table

NOTICE = "<!-- Written by `python docs/reference/generate.py`. Change the kind, not this page. -->"
FAMILIES = {
    "ibm.iks": ("clusters.md", "Clusters, pools and add-ons"),
    "ibm.ingress": ("ingress.md", "ALBs and certificates"),
    "ibm.vpc.load_balancers": ("load-balancers.md", "Load balancers"),
    "ibm.vpc": ("network.md", "The VPC network"),
    "kubernetes": ("kubernetes.md", "Kubernetes objects"),
    "http": ("http.md", "Any HTTP API"),
}


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    sections = {page: [f"# {title}"] for page, title in FAMILIES.values()}
    rows = []
    for name in filter(KINDS.is_built_in, KINDS):
        module = KINDS[name].__module__.removeprefix("moorage.providers.")
        page = next(page for start, (page, _) in FAMILIES.items() if module.startswith(start))
        sections[page] += kind_section(name)
        kind = kind_named(name)
        by_change = [
            ", ".join(f"`{a}`" for a in declarable(kind) if kind.spec.change_of(a) is change)
            for change in CHANGES
        ]
        rows.append([f"[`{name}`]({page}#{name})", *by_change])
    sections["README.md"] = [
        "# Supported attributes",
        "Kinds and attributes carry the Terraform IBM provider's names. Any other attribute is an "
        "error. [Stack files](../stack-files.md) covers what every resource may carry.",
        table(["A change", "Means"], CHANGES.values()),
        table(["Kind", *(title for title, _ in CHANGES.values())], rows),
    ]
    return {page: "\n\n".join([NOTICE, *parts]) + "\n" for page, parts in sections.items()}


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8")
