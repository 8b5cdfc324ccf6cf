// The patch pane: the selected patch, its report tabs, and navigation between patches.

const patchPane = $("#patch");
const patchGuard = new DecisionGuard();
let prefetchedHtml = new Map(); // a promise of the next patch's HTML, by its version
let openVersion = null; // null while the pane does not contain the selected patch
let wasDisplayed = false; // whether the open patch has been in a visible Review view
let changedPatchIndex = null; // set while the change notice is shown: the list index that the patch had
let isDeciding = false; // true while a request of `submitDecision` is in flight
let decisionCount = 0;

const getVersion = (entry) => `${entry.id} ${entry.state} ${entry.updated_at}`;
const getOpenPatch = () => $(".patch", patchPane);

function loadPatchHtml(entry) {
  if (!isLive) return $(`#embedded-patches .patch[data-id="${CSS.escape(entry.id)}"]`).outerHTML;
  return prefetchedHtml.get(getVersion(entry)) ?? sendRequest("/patch", { id: entry.id });
}

// A failed prefetch is dropped, so that the patch is requested again when it is selected.
function prefetchPatch(entry) {
  if (!isLive || !entry) return;
  const htmlPromise = loadPatchHtml(entry);
  htmlPromise.catch(() => prefetchedHtml.delete(getVersion(entry)));
  prefetchedHtml = new Map([[getVersion(entry), htmlPromise]]);
}

async function showPatch(entry) {
  patchList.selectedId = entry?.id ?? null;
  changedPatchIndex = null;
  renderList();
  if (!entry) {
    const isFilteredOut = filterForm.elements.state.value !== "DONE" || patchList.entries.some(isUndecided);
    return showNotice(isFilteredOut ? "no-match-notice" : "no-patches-notice");
  }
  if (openVersion === getVersion(entry)) return;
  if (getOpenPatch()?.dataset.id !== entry.id) openVersion = null;
  const template = Object.assign(document.createElement("template"), { innerHTML: await loadPatchHtml(entry) });
  if (patchList.selectedId !== entry.id || changedPatchIndex !== null) return;
  const [oldPatch, newPatch] = [getOpenPatch(), $(".patch", template.content)];
  const isUpdate = oldPatch?.dataset.id === entry.id && wasDisplayed;
  if (isUpdate && oldPatch.dataset.digest !== newPatch.dataset.digest) return showChangeNotice(getSelectedIndex());
  if (isUpdate) replaceKeepingPosition(oldPatch, newPatch);
  else {
    patchPane.replaceChildren(newPatch);
    $(".entry[aria-current]")?.scrollIntoView({ block: "nearest" });
    wasDisplayed = !$("#review").hidden;
    if (wasDisplayed) scrollTo(0, 0);
  }
  openVersion = getVersion(entry);
  patchGuard.armAtNextPaint();
  prefetchPatch(patchList.filteredEntries[getSelectedIndex() + 1]);
}

// Both patches have the same digest. Keeps the scroll position, the expanded findings and the report tab.
function replaceKeepingPosition(oldPatch, newPatch) {
  const [scrollTop, oldHunks, oldFindings] = [scrollY, $$(".hunk", oldPatch), $$("details", oldPatch)];
  // An off-screen hunk is not laid out, so it would fall back to its estimated height.
  $$(".hunk", newPatch).forEach((hunk, index) => {
    if (oldHunks[index]?.clientHeight) hunk.style.containIntrinsicHeight = `auto ${oldHunks[index].clientHeight}px`;
  });
  $$("details", newPatch).forEach((finding, index) => (finding.open = oldFindings[index]?.open ?? false));
  for (const selector of [".tabs", ".report"]) $(selector, newPatch).replaceWith($(selector, oldPatch));
  oldPatch.replaceWith(newPatch);
  const tab = $(".tabs [aria-current]", newPatch);
  showTab(tab);
  scrollTo(0, scrollTop);
  if (tab.dataset.name) actions.showReport(tab);
}

function showNotice(templateId) {
  openVersion = null;
  patchPane.replaceChildren(cloneTemplate(templateId));
}

function showChangeNotice(index) {
  changedPatchIndex = index;
  showNotice("change-notice");
}

// The patch that a decision applies to. Null while another patch loads or a decision is in flight.
const getDecidablePatch = () => (openVersion === null || isDeciding ? null : getOpenPatch());

// Shows the selected patch or, if that has left the list, the patch that is now at `fallbackIndex`.
function showSelectedPatch(fallbackIndex) {
  const { filteredEntries } = patchList;
  return showPatch(getSelectedEntry() ?? filteredEntries[Math.max(fallbackIndex, 0)] ?? filteredEntries.at(-1));
}

function updateView() {
  const previousIndex = getSelectedIndex();
  applyFilters();
  return showSelectedPatch(previousIndex);
}

// An update from the server never replaces the open patch with another, which the user could approve by mistake.
function applyServerUpdate(entries) {
  const [previousIndex, openPatch] = [getSelectedIndex(), getOpenPatch()?.dataset];
  setEntries(entries);
  applyFilters();
  if (wasDisplayed && openPatch?.id === patchList.selectedId && getSelectedEntry()?.digest !== openPatch.digest) {
    showChangeNotice(previousIndex);
  }
  return changedPatchIndex === null ? showSelectedPatch(previousIndex) : renderList();
}

function movePatchSelection(offset) {
  if (changedPatchIndex !== null) return showSelectedPatch(changedPatchIndex);
  const entry = patchList.filteredEntries[getSelectedIndex() + offset];
  return entry ? showPatch(entry) : showToast(offset > 0 ? "This is the last patch" : "This is the first patch");
}

function showTab(tab) {
  const patch = tab.closest(".patch");
  markCurrent($$(".tabs button", patch), tab);
  $(".changes", patch).hidden = Boolean(tab.dataset.name);
  $(".report", patch).hidden = !tab.dataset.name;
}

function toggleEquivalentHunks() {
  const hunks = $$(".equivalent-hunk", patchPane);
  const shouldOpen = hunks.some((hunk) => !hunk.open);
  for (const hunk of hunks) hunk.open = shouldOpen;
}

function handleFilterChange() {
  Object.assign(patchList, { selectedId: null, rowLimit: INITIAL_ROW_LIMIT });
  return updateView();
}

Object.assign(actions, {
  selectPatch: (row) => showPatch(patchList.filteredEntries.find((entry) => entry.id === row.dataset.id)),
  showNextPatch: () => movePatchSelection(1),
  showDiff: showTab,
  async showReport(tab) {
    const patch = tab.closest(".patch");
    $(".report", patch).innerHTML = await sendRequest("/report", { id: patch.dataset.id, name: tab.dataset.name });
    showTab(tab);
  },
  showApprovedPatches() {
    filterForm.reset();
    filterForm.elements.state.value = "APPROVED";
    return handleFilterChange();
  },
  clearFilters() {
    filterForm.reset();
    return handleFilterChange();
  },
});

filterForm.addEventListener("input", handleFilterChange);
filterForm.addEventListener("submit", (event) => event.preventDefault());

// A link to another report selects that report's tab. An external link opens in a new browser tab.
patchPane.addEventListener("click", (event) => {
  const link = event.target.closest(".report a");
  if (!link) return;
  const tab = $$(".tabs button", patchPane).find(({ dataset }) => dataset.name === link.getAttribute("href"));
  if (!tab) return Object.assign(link, { target: "_blank", rel: "noreferrer" });
  event.preventDefault();
  tab.click();
});

const createClickShortcut = (selector) => () => $(selector, $("#review"))?.click();
const reportShortcuts = [..."12345678"].map((digit) => [digit, createClickShortcut(`[data-name^="0${digit}"]`)]);

views.review = {
  guard: patchGuard,
  async refresh() {
    wasDisplayed ||= !$("#review").hidden;
    const previousDecisionCount = decisionCount;
    const entries = isLive ? await sendRequest("/patches") : JSON.parse($("#entries").textContent);
    // `entries` may predate a decision. That decision changes the store's version, so another refresh follows.
    if (isDeciding || previousDecisionCount !== decisionCount) return;
    await applyServerUpdate(entries);
  },
  shortcuts: {
    j: () => movePatchSelection(1),
    n: () => movePatchSelection(1),
    k: () => movePatchSelection(-1),
    a: (event) => actions.approvePatch($('[data-action="approvePatch"]', patchPane), event),
    A: createClickShortcut("#approve-all:not([hidden])"),
    r: createClickShortcut('[data-action="rejectPatch"]'),
    t: createClickShortcut('[data-action="retryPatch"]'),
    d: createClickShortcut('[data-action="showDiff"]'),
    e: toggleEquivalentHunks,
    c: createClickShortcut('[data-copy="commit"]'),
    p: createClickShortcut('[data-copy="pull-request"]'),
    ...Object.fromEntries(reportShortcuts),
  },
};
