"use strict";
// Helpers shared by all views. views.py concatenates the scripts, so they share one scope.
// Only HTML from our templates, which escape their values, goes into innerHTML. Everything else is set as textContent.

const isLive = document.body.dataset.mode === "live";
const token = new URLSearchParams(location.search).get("token");
const actions = {}; // click handlers by a button's data-action
const views = {}; // { refresh, shortcuts, guard } by section id

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const formatNumber = (value) => value.toLocaleString("en");
const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;
const formatPatchCount = (count) => formatCount(count, "patch", "patches");
const matchesSearch = (text, search) =>
  search.toLowerCase().split(/\s+/).every((term) => text.toLowerCase().includes(term));

// An expected failure, whose message is written for the user.
class RequestError extends Error {}

async function sendRequest(path, query = {}, options = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { ...options, headers }).catch(() => {
    throw new RequestError("The server is not responding. Restart it with: sonar dashboard --serve");
  });
  if (!response.ok) throw new RequestError(await response.text());
  return response.headers.get("content-type").includes("json") ? response.json() : response.text();
}

const postJson = (path, body, options = {}) =>
  sendRequest(path, {}, { ...options, method: "POST", body: JSON.stringify(body) });

function setFields(element, fields) {
  for (const [name, text] of Object.entries(fields)) $(`[data-field="${name}"]`, element).textContent = text;
  return element;
}

const cloneTemplate = (id, fields = {}) => setFields($(`#${id}`).content.firstElementChild.cloneNode(true), fields);

function markCurrent(elements, currentElement) {
  for (const element of elements) element.ariaCurrent = element === currentElement ? "true" : null;
}

const createTimeFormatter = (options) =>
  new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...options });

// The keys are the values of a <time> element's data-format.
const TIME_FORMATTERS = {
  minute: createTimeFormatter({}),
  second: createTimeFormatter({ second: "2-digit" }),
  "date-minute": createTimeFormatter({ month: "short", day: "numeric" }),
  "date-second": createTimeFormatter({ month: "short", day: "numeric", second: "2-digit" }),
};

function localizeTimes(root) {
  for (const time of $$("time", root)) {
    time.title = time.dateTime;
    time.textContent = TIME_FORMATTERS[time.dataset.format].format(new Date(time.dateTime));
  }
}

let toastTimer;
function showToast(text, { isError = false } = {}) {
  const toast = $("#toast");
  toast.textContent = text;
  toast.classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), isError ? 8000 : 2500);
}

// Applies the view's search field. The review UI reloads the content; the dashboard file hides rows.
async function refreshContent(viewName) {
  const content = $(`#${viewName} [data-content]`);
  const getSearch = () => $(`#${viewName} .search`)?.value ?? "";
  const search = getSearch();
  if (!isLive) {
    for (const row of $$("[data-row]", content)) row.hidden = !matchesSearch(row.textContent, search);
    return;
  }
  const html = await sendRequest(`/${viewName}`, { search });
  if (search !== getSearch()) return;
  const getRowId = (details) => details.closest("[data-row]").dataset.row;
  const expandedRowIds = new Set($$("details[open]", content).map(getRowId));
  content.innerHTML = html;
  for (const details of $$("details", content)) details.open = expandedRowIds.has(getRowId(details));
  localizeTimes(content);
}

actions.copyText = async (button) => {
  await navigator.clipboard.writeText(button.dataset.text);
  showToast("Copied");
};
actions.closeDialog = (button) => button.closest("dialog").close();
actions.showHelp = () => $("#help-dialog").showModal();

views.overview = { refresh: () => refreshContent("overview") };
views.issues = { refresh: () => refreshContent("issues") };
