// Approving and rejecting. Each request carries the digest of the patch that the user saw.

const EARLY_INPUT_MESSAGE = "Not approved: the input was repeated, or came too soon after the view changed";
const MAX_LISTED_RULES = 8;
const bulkGuard = new DecisionGuard();

const toPatchReference = ({ id, digest }) => ({ id, digest });
const showApprovalToast = (result) => showToast(`Approved: ${formatCount(result.issues, "issue")}`);

// A copy of the list's entries in which `patches` are APPROVED.
function markApproved(patches) {
  const approvedIds = new Set(patches.map(({ id }) => id));
  return patchList.entries.map((entry) => (approvedIds.has(entry.id) ? { ...entry, state: "APPROVED" } : entry));
}

// Resolves to the values of the dialog's form, or to null if the user cancels.
function showFormDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    const getValues = () => (dialog.returnValue ? Object.fromEntries(new FormData($("form", dialog))) : null);
    dialog.addEventListener("close", () => resolve(getValues()), { once: true });
  });
}

// Allows one request at a time, so that a second input cannot apply to a patch that is not yet on screen.
// `loadEntries` returns the list's entries after the decision.
async function submitDecision(path, body, loadEntries) {
  if (isDeciding) return null;
  isDeciding = true;
  try {
    const result = await postJson(path, body);
    decisionCount += 1;
    setEntries(await loadEntries());
    await updateView();
    return result;
  } catch (error) {
    await applyServerUpdate(await sendRequest("/patches"));
    throw error;
  } finally {
    isDeciding = false;
  }
}

let latestEffectRequest;

// The confirm button stays disabled until the dialog lists the patches that the rejection would discard.
async function showRejectionEffect(patchId) {
  const [effectElement, confirmButton] = [$("#rejection-effect"), $("#reject-dialog form").elements.confirm];
  effectElement.textContent = "Checking later patches in the same files…";
  confirmButton.disabled = true;
  const request = (latestEffectRequest = sendRequest("/rejection-effect", { id: patchId }));
  try {
    const html = await request;
    if (request !== latestEffectRequest) return;
    effectElement.innerHTML = html;
    confirmButton.disabled = false;
  } catch (error) {
    if (request === latestEffectRequest) effectElement.textContent = error.message;
  }
}

async function rejectOpenPatch({ retry }) {
  if (!getDecidablePatch()) return;
  const patch = toPatchReference(getOpenPatch().dataset);
  const form = $("#reject-dialog form");
  form.reset();
  form.elements.retry.checked = retry;
  showRejectionEffect(patch.id);
  const values = await showFormDialog($("#reject-dialog"));
  if (!values) return;
  const body = { ...patch, reason: values.reason, retry: "retry" in values };
  // A rejection can discard later patches in the same files, so the list is reloaded.
  const result = await submitDecision("/reject", body, () => sendRequest("/patches"));
  const outcome = body.retry ? "queued again" : "now blocked";
  if (result) showToast(`Rejected. ${formatCount(result.issues, "issue")} ${outcome}.`);
}

// The reason why a bulk approval excludes `entry`, or null.
function getBulkExclusion(entry) {
  if (entry.rejection_reason) return "an earlier patch was rejected";
  return entry.is_verifying ? "verification is in progress" : null;
}

const describeExclusions = (entries) =>
  [...countOccurrences(entries.map(getBulkExclusion).filter(Boolean))]
    .map(([reason, count]) => `Skipped because ${reason}: ${formatPatchCount(count)}.`)
    .join(" ");

function updateBulkDialog(dialog, entries) {
  const formatCounts = (counts) => counts.map(([name, count]) => `${name} (${formatNumber(count)})`).join(", ");
  const ruleCounts = [...countOccurrences(entries.flatMap((entry) => entry.rules))];
  ruleCounts.sort(([, leftCount], [, rightCount]) => rightCount - leftCount);
  const omittedRuleCount = ruleCounts.splice(MAX_LISTED_RULES).length;
  setFields(dialog, {
    title: `Approve ${formatPatchCount(entries.length)}?`,
    issues: formatNumber(countIssues(entries)),
    levels: formatCounts([...countOccurrences(entries.map((entry) => entry.evidence_level))]),
    risks: formatCounts([...countOccurrences(entries.map((entry) => entry.risk))]),
    rules: formatCounts(ruleCounts) + (omittedRuleCount ? ` and ${omittedRuleCount} more` : ""),
  });
  $("form", dialog).elements.confirm.disabled = !entries.length;
}

Object.assign(actions, {
  async approvePatch(button, event) {
    if ($(".verifying", patchPane)) return showToast("Not approved: this patch is being verified again");
    if (!button) return;
    if (!patchGuard.acceptsEvent(event) || !getDecidablePatch()) return showToast(EARLY_INPUT_MESSAGE);
    const patch = toPatchReference(getOpenPatch().dataset);
    if (event.type === "keydown") return scheduleApproval(patch);
    const result = await submitDecision("/approve", patch, () => markApproved([patch]));
    if (result) showApprovalToast(result);
  },
  rejectPatch: () => rejectOpenPatch({ retry: false }),
  retryPatch: () => rejectOpenPatch({ retry: true }),
  confirmBulkApproval(_button, event) {
    if (bulkGuard.acceptsEvent(event)) return;
    event.preventDefault();
    showToast(EARLY_INPUT_MESSAGE);
  },
  async approveAllPatches() {
    if (isDeciding) return;
    const dialog = $("#bulk-dialog");
    // Evaluated once, so that a patch that arrives while the dialog is open is not approved.
    const eligibleEntries = patchList.filteredEntries.filter((entry) => !getBulkExclusion(entry));
    const exclusions = describeExclusions(patchList.filteredEntries);
    const notRescannedCount = eligibleEntries.filter((entry) => !entry.is_rescanned).length;
    const uncoveredCount = eligibleEntries.filter((entry) => entry.requires_uncovered_opt_in).length;
    setFields(dialog, {
      exclusions,
      notRescanned: `Also approve ${formatPatchCount(notRescannedCount)} that no re-scan has confirmed`,
      uncovered: `Also approve ${formatPatchCount(uncoveredCount)} with changed lines that no test executed`,
    });
    const form = $("form", dialog);
    const { includeNotRescanned, includeUncovered } = form.elements;
    includeNotRescanned.parentElement.hidden = !notRescannedCount;
    includeUncovered.parentElement.hidden = !uncoveredCount;
    const getOptInExclusion = (entry) => {
      if (!entry.is_rescanned && !includeNotRescanned.checked) return "not re-scanned";
      return entry.requires_uncovered_opt_in && !includeUncovered.checked ? "uncovered" : null;
    };
    const getIncludedEntries = () => eligibleEntries.filter((entry) => !getOptInExclusion(entry));
    form.reset();
    form.onchange = () => updateBulkDialog(dialog, getIncludedEntries());
    form.onchange();
    bulkGuard.armAtNextPaint();
    if (!(await showFormDialog(dialog))) return;
    const body = {
      patches: eligibleEntries.map(toPatchReference),
      include_not_rescanned: includeNotRescanned.checked,
      include_uncovered: includeUncovered.checked,
    };
    showToast("Approving…");
    const result = await submitDecision("/approve-all", body, () => markApproved(getIncludedEntries()));
    if (!result) return;
    const optInNotes = [...countOccurrences(eligibleEntries.map(getOptInExclusion).filter(Boolean))].map(
      ([reason, count]) => ` Skipped ${formatNumber(count)} ${reason}.`,
    );
    showToast(`Approved ${formatPatchCount(result.patches)}.${optInNotes.join("")} ${exclusions}`);
  },
});

// Text that starts with a capital A opens the dialog. Move the focus, so that a later space or Enter cannot confirm it.
$("#bulk-dialog")?.addEventListener("keydown", (event) => {
  if (isCharacterKey(event)) $("#bulk-title").focus();
});
