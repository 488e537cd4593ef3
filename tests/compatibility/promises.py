"""Fails if interface.txt has lost a line that the docs showed, and CHANGELOG.md does not name it."""

import re
import subprocess
import sys
from pathlib import Path

LIST = "tests/compatibility/interface.txt"


def names_in(fact):
    """The words that a page must hold to speak of the fact."""
    subject, *rest = fact.split()
    if subject == "C":
        return re.findall(r"\b(?:relay_\w+|RELAY_\w+)", fact)[:1] or [rest[1].rstrip(":")]
    if not subject.startswith("relay_vm."):
        return rest
    # A special method, an enumerator and a positional parameter are shown by their owner.
    path = [
        name for name in subject.split(".")[1:] if not re.fullmatch(r"__\w+__|[A-Z]+_[A-Z_]+", name)
    ]
    modules = [name for name in path[:-1] if name.islower()]
    keyword = [] if re.search(r" at \d+$", fact) else re.findall(r" takes (\w+)=", fact)
    return [*modules, *path[-1:], *keyword] or [subject.split(".")[-1]]


def names(fact, text):
    # Flags such as -O run into their values.
    return all(
        re.search(rf"(?<![\w-]){re.escape(name)}" + (r"\b" if len(name) > 2 else ""), text)
        for name in names_in(fact)
    )


def is_shown(fact, manual):
    # The docs give the C header as their reference.
    return fact.startswith("C ") or names(fact, manual)


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def broken_promises():
    listed = set(Path(LIST).read_text().splitlines())
    changelog = Path("CHANGELOG.md").read_text()
    broken = set()
    for commit in git("log", "--format=%H", "--", LIST).split():
        if lost := set(git("show", f"{commit}:{LIST}").splitlines()) - listed:
            manual = git("grep", "-h", "", commit, "--", "README.md", "docs/*.md")
            broken |= {f for f in lost if is_shown(f, manual) and not names(f, changelog)}
    return sorted(broken)


if __name__ == "__main__":
    if broken := broken_promises():
        sys.exit(f"{LIST} lost these lines, with no step in CHANGELOG.md:\n" + "\n".join(broken))
