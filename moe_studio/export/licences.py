"""The licences of the runtime dependencies, read from their installed metadata."""

import re
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_LICENCE_FILE_PATTERN = re.compile(r"dist-info/.*(licen[cs]e|copying|notice)", re.IGNORECASE)


def collect_dependencies() -> list[metadata.Distribution]:
    """Return MoE Studio's distribution and its transitive dependencies, sorted by name."""
    distributions_by_name: dict[str, metadata.Distribution] = {}
    queue = ["moe-studio"]
    for name in queue:
        canonical_name = canonicalize_name(name)
        if canonical_name in distributions_by_name:
            continue
        distribution = metadata.distribution(name)
        distributions_by_name[canonical_name] = distribution
        for requirement in map(Requirement, distribution.requires or ()):
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                queue.append(requirement.name)
    return [distributions_by_name[name] for name in sorted(distributions_by_name)]


def build_licence_text() -> str:
    """Return a summary line for each dependency, followed by the full licence texts."""
    summary_lines = []
    licence_sections = []
    for distribution in collect_dependencies():
        title = f"{distribution.name} {distribution.version}"
        summary_lines.append(f"{title}: {_find_licence_name(distribution)}")
        for package_path in distribution.files or ():
            if _LICENCE_FILE_PATTERN.search(package_path.as_posix()):
                licence_text = package_path.read_binary().decode(errors="replace")
                licence_sections.append(f"==== {title} ====\n\n{licence_text}")
    return "\n\n".join(["\n".join(summary_lines), *licence_sections])


def _find_licence_name(distribution: metadata.Distribution) -> str:
    """Return the licence's name from the most specific metadata field that declares one."""
    fields = distribution.metadata
    classifier_names = (
        classifier.split(":: ")[-1]
        for classifier in fields.get_all("Classifier") or ()
        if "License" in classifier
    )
    licence_names = [
        *fields.get_all("License-Expression", []),
        *classifier_names,
        *fields.get_all("License", []),
    ]
    return str(licence_names[0]).splitlines()[0] if licence_names else "see below"
