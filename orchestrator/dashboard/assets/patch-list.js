// The patch list and its filters. The server sorts the entries, and filtering keeps that order.

const INITIAL_ROW_LIMIT = 100;
const ROW_LIMIT_INCREMENT = 500;
const FACET_LABELS = {
  is_rescanned: { true: "re-scanned", false: "not re-scanned" },
  author_type: { fixer: "a fixer", agent: "an agent" },
};
const FACET_ORDERS = {
  evidence_level: ["equivalent", "covered", "unknown", "uncovered"],
  risk: ["low", "medium", "high"],
};

const filterForm = $("#filters");
const patchList = {
  entries: [],
  filteredEntries: [],
  selectedId: null,
  rowLimit: INITIAL_ROW_LIMIT,
  approvingIds: new Set(), // hidden from the list until the server has answered their approval
};

const getFacetValues = (entry, name) => [entry[name]].flat().map(String);
const capitalizeText = (text) => text[0].toUpperCase() + text.slice(1);
const getGroupTitle = (entry) => `${capitalizeText(entry.evidence_level)} · ${entry.risk} risk · ${entry.rules[0]}`;
const isUndecided = (entry) => entry.state === "DONE" && !patchList.approvingIds.has(entry.id);
const getSelectedIndex = () => patchList.filteredEntries.findIndex((entry) => entry.id === patchList.selectedId);
const getSelectedEntry = () => patchList.filteredEntries[getSelectedIndex()];
const countIssues = (entries) => entries.reduce((sum, entry) => sum + entry.issue_count, 0);

function countOccurrences(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

function setEntries(entries) {
  patchList.entries = entries;
  for (const select of $$("[data-facet]", filterForm)) {
    const selectedValue = select.value;
    const entryValues = entries.flatMap((entry) => getFacetValues(entry, select.name));
    const values = [...new Set(selectedValue ? [...entryValues, selectedValue] : entryValues)];
    const valueOrder = FACET_ORDERS[select.name];
    values.sort(valueOrder && ((left, right) => valueOrder.indexOf(left) - valueOrder.indexOf(right)));
    // Replacing the options closes an open drop-down, so it is skipped when they are unchanged.
    if (values.join() === [...select.options].slice(1).map((option) => option.value).join()) continue;
    const options = values.map((value) => new Option(FACET_LABELS[select.name]?.[value] ?? value, value));
    select.replaceChildren(select.options[0], ...options);
    select.value = selectedValue;
  }
}

function applyFilters() {
  const { search, ...facets } = Object.fromEntries(new FormData(filterForm));
  const activeFacets = Object.entries(facets).filter(([, value]) => value);
  const getSearchText = (entry) => [entry.paths, entry.references, entry.rules, entry.message].join();
  patchList.filteredEntries = patchList.entries.filter(
    (entry) =>
      !patchList.approvingIds.has(entry.id) &&
      activeFacets.every(([name, value]) => getFacetValues(entry, name).includes(value)) &&
      (!search || matchesSearch(getSearchText(entry), search)),
  );
}

function describeWarning(entry) {
  if (entry.is_verifying) return "verifying again";
  if (entry.changes_api) return "changes an API";
  return entry.is_rescanned ? "" : "not re-scanned";
}

function createRow(entry) {
  const [firstPath, ...otherPaths] = entry.paths;
  const row = cloneTemplate("patch-row", {
    file: firstPath.split("/").at(-1) + (otherPaths.length ? ` and ${otherPaths.length} more` : ""),
    added: `+${entry.added_count}`,
    removed: `−${entry.removed_count}`,
    description: entry.issue_count > 1 ? `${entry.issue_count} issues · ${entry.message}` : entry.message,
    flag: describeWarning(entry),
    rejection: entry.rejection_reason ?? "",
  });
  Object.assign(row.dataset, { action: "selectPatch", id: entry.id });
  row.title = entry.paths.join("\n");
  return row;
}

// Row elements are reused, so that navigating or deciding lays out only the rows that change.
const rowsByEntry = new WeakMap();
function getRow(entry) {
  if (!rowsByEntry.has(entry)) rowsByEntry.set(entry, createRow(entry));
  return rowsByEntry.get(entry);
}

// Like replaceChildren, but a child that is already at its position is not detached.
function reconcileChildren(parent, children) {
  const retainedChildren = new Set(children);
  for (const child of [...parent.children]) if (!retainedChildren.has(child)) child.remove();
  let nextChild = parent.firstElementChild;
  for (const child of children) {
    if (child === nextChild) nextChild = nextChild.nextElementSibling;
    else parent.insertBefore(child, nextChild);
  }
}

function buildRows() {
  const { filteredEntries, rowLimit } = patchList;
  const groupSizes = countOccurrences(filteredEntries.map(getGroupTitle));
  const rows = filteredEntries.slice(0, rowLimit).flatMap((entry, index) => {
    const title = getGroupTitle(entry);
    if (index && title === getGroupTitle(filteredEntries[index - 1])) return [getRow(entry)];
    const heading = cloneTemplate("group-heading", { title, count: formatNumber(groupSizes.get(title)) });
    heading.style.setProperty("--color", `var(--${entry.risk})`);
    return [heading, getRow(entry)];
  });
  return filteredEntries.length > rowLimit ? [...rows, cloneTemplate("show-more")] : rows;
}

function renderList() {
  const { entries, filteredEntries } = patchList;
  patchList.rowLimit = Math.max(patchList.rowLimit, getSelectedIndex() + 10);
  reconcileChildren($("#patch-list"), buildRows());
  markCurrent($$(".entry"), rowsByEntry.get(getSelectedEntry()));
  const issueCountText = formatCount(countIssues(filteredEntries), "issue");
  $("#list-summary").textContent = `${formatPatchCount(filteredEntries.length)} · ${issueCountText}`;
  const undecidedCount = entries.filter(isUndecided).length;
  $("#review-count").textContent = undecidedCount ? formatNumber(undecidedCount) : "";
  // Hiding a focused filter would send the rest of the typed text to the shortcuts.
  const isFilterFocused = filterForm.contains(document.activeElement);
  $("#review").classList.toggle("no-patches", !entries.length && !$(".omitted-note") && !isFilterFocused);
  if (isLive) $("#approve-all").hidden = filteredEntries[0]?.state !== "DONE";
}

actions.showMoreRows = () => {
  patchList.rowLimit += ROW_LIMIT_INCREMENT;
  renderList();
};
