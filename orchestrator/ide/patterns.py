"""Test patterns, which select a package, a class, a nested class or a method."""

import re
from dataclasses import dataclass

from orchestrator.errors import UsageError

# Kotlin allows spaces and punctuation in class and method names. Only Surefire's pattern syntax is excluded.
_MEMBER_NAME_REGEX = r"[^#$,+*?!%/\\\[\]<>\x00-\x1f]+"
_JUNIT_PATTERN_REGEX = re.compile(
    rf"(?P<dotted>(?:\w+\.)*(?:\w+|\*))(?P<nested>(?:\${_MEMBER_NAME_REGEX})*)(?:#(?P<method>{_MEMBER_NAME_REGEX}))?"
)


@dataclass(frozen=True, slots=True)
class JUnitPattern:
    package: str = ""
    classes: tuple[str, ...] = ()  # outermost first; empty selects the package and its subpackages
    method: str | None = None

    @classmethod
    def from_text(cls, pattern_text: str) -> JUnitPattern:
        """Parse `pattern_text`. Following Java's convention, its first capitalized segment is the class name."""
        match = _JUNIT_PATTERN_REGEX.fullmatch(pattern_text.strip().removesuffix("()"))
        if not match or ("*" in pattern_text and (match["nested"] or match["method"])):
            raise UsageError(
                f"{pattern_text!r} is not a test pattern. Write pkg.*, pkg.FooTest, pkg.FooTest#method "
                "or pkg.FooTest$Nested#method."
            )
        segments = [segment for segment in match["dotted"].split(".") if segment != "*"]
        has_class = match["nested"] or match["method"]
        default_index = len(segments) - 1 if has_class else len(segments)
        class_index = next((index for index, segment in enumerate(segments) if segment[0].isupper()), default_index)
        classes = (*segments[class_index:], *match["nested"].split("$")[1:])
        return cls(".".join(segments[:class_index]), classes, match["method"])

    @property
    def class_name(self) -> str:
        return f"{self.package}.{'$'.join(self.classes)}".removeprefix(".")

    def __str__(self) -> str:
        if not self.classes:
            return f"{self.package}.*".removeprefix(".")
        return f"{self.class_name}#{self.method}" if self.method else self.class_name

    def to_surefire_filter(self) -> str:
        directory = self.package.replace(".", "/")
        if not self.classes:
            return f"{directory}/**/*".removeprefix("/")
        path = f"{directory or '**'}/{'$'.join(self.classes)}"
        return f"{path}#{self.method}" if self.method else f"{path},{path}$*"

    def to_gradle_filter(self) -> str:
        return str(self).replace("#", ".")
