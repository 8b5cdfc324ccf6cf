// The `a` key may be the first letter of a word. It shows the next patch immediately, but its request is delayed by
// TYPING_TIMEOUT_MS, and another character within that time cancels it.

let pendingApproval = null; // { patch, path, timer }

function scheduleApproval(patch) {
  sendPendingApproval();
  const [path] = getSelectedEntry().paths;
  pendingApproval = { patch, path };
  restartApprovalTimer();
  patchList.approvingIds.add(patch.id);
  showToast(`Approving ${path}…`);
  return updateView();
}

function restartApprovalTimer() {
  clearTimeout(pendingApproval.timer);
  pendingApproval.timer = setTimeout(sendPendingApproval, TYPING_TIMEOUT_MS);
}

function takePendingApproval() {
  const approval = pendingApproval;
  pendingApproval = null;
  clearTimeout(approval.timer);
  return approval;
}

async function sendPendingApproval() {
  if (!pendingApproval) return;
  const { patch, path } = takePendingApproval();
  let entries;
  try {
    // With keepalive, the request completes even if the page is closed.
    showApprovalToast(await postJson("/approve", patch, { keepalive: true }));
    entries = markApproved([patch]);
  } catch (error) {
    showToast(`Not approved: ${path}. ${error.message}`, { isError: true });
    entries = await sendRequest("/patches").catch(() => patchList.entries);
  }
  decisionCount += 1;
  patchList.approvingIds.delete(patch.id);
  await applyServerUpdate(entries);
}

// Returns true if `event` cancelled the pending approval. A second `a` or a space only restarts the timer.
function cancelApprovalOnTyping(event, shortcut) {
  if (!pendingApproval || event.repeat) return false;
  if (shortcut === views.review.shortcuts.a || event.key === " ") {
    restartApprovalTimer();
    return false;
  }
  if (!isCharacterKey(event) && event.key !== "Backspace") return false;
  const { patch } = takePendingApproval();
  patchList.approvingIds.delete(patch.id);
  patchList.selectedId = patch.id;
  updateView();
  showToast("Not approved: another key was pressed within 1 second", { isError: true });
  return true;
}

// After any of these events, the next key cannot belong to the same word.
for (const eventType of ["pointerdown", "visibilitychange", "pagehide"]) {
  addEventListener(eventType, sendPendingApproval, { capture: true });
}
