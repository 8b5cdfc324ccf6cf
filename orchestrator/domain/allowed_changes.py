"""The combined effect of the test changes and file renames that the guard allowed in a sequence of patches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import CaseReference, Evidence


@dataclass(frozen=True, slots=True)
class CaseReplacement:
    original: CaseReference  # as declared before the first patch
    replacement: CaseReference | None  # as declared after the last patch
    is_removed: bool  # if true, `replacement` is an existing duplicate, and gains no case


@dataclass(frozen=True, slots=True)
class AllowedChanges:
    replacements: tuple[CaseReplacement, ...] = ()
    renamed_files: Mapping[str, str] = field(default_factory=dict)  # path before the first patch to the current path

    def with_batches(self, batches: Iterable[Batch]) -> AllowedChanges:
        """Return a copy that includes the changes of `batches`, which must be in patch order."""
        allowed_changes = self
        for batch in batches:
            if batch.evidence.test_changes or batch.evidence.renamed_files:
                allowed_changes = allowed_changes._with_evidence(batch.evidence)
        return allowed_changes

    def _with_evidence(self, evidence: Evidence) -> AllowedChanges:
        original_paths = {current_path: path for path, current_path in self.renamed_files.items()}
        changes_by_test = {
            (change.test.path, change.test.qualified_name): change
            for change in evidence.test_changes
            if change.kind != "rewritten"
        }
        replacements = []
        for case in self.replacements:
            test = case.replacement
            if test and (change := changes_by_test.get((test.path, test.qualified_name))):
                is_removed = case.is_removed or change.kind == "removed"
                replacements.append(CaseReplacement(case.original, change.replacement, is_removed))
            else:
                replacements.append(replace(case, replacement=test and test.with_renamed_path(evidence.renamed_files)))
        replacements += [
            CaseReplacement(change.test.with_renamed_path(original_paths), change.replacement, change.kind == "removed")
            for change in changes_by_test.values()
        ]
        new_renames = {original_paths.get(path, path): new_path for path, new_path in evidence.renamed_files.items()}
        return AllowedChanges(tuple(replacements), {**self.renamed_files, **new_renames})


NO_ALLOWED_CHANGES = AllowedChanges()
