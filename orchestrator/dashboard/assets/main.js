// The entry point: routing by URL fragment, click and key dispatch, and status polling.

const MIN_POLL_INTERVAL_MS = 2000;
const MAX_POLL_INTERVAL_MS = 10000;
const SEARCH_DEBOUNCE_MS = 150;
const VIEW_NAMES = $$("nav a").map((link) => link.hash.slice(1));
const FORM_FIELD_SELECTOR = "input, select, option, textarea";
const REPEATABLE_KEYS = ["j", "k", "n"]; // auto-repeat may navigate, but must not decide

const getViewName = () => VIEW_NAMES.find((name) => location.hash === `#${name}`) ?? "overview";
const armViewGuard = () => views[getViewName()].guard?.armAtNextPaint();

function showView() {
  for (const name of VIEW_NAMES) $(`#${name}`).hidden = name !== getViewName();
  markCurrent($$("nav a"), $(`nav a[href="#${getViewName()}"]`));
  scrollTo(0, 0);
  armViewGuard();
}

// The Review view is always refreshed, because the navigation bar shows its patch count.
const refreshViews = () => Promise.all([...new Set([getViewName(), "review"])].map((name) => views[name].refresh()));

function switchView(offset) {
  location.hash = VIEW_NAMES.at((VIEW_NAMES.indexOf(getViewName()) + offset) % VIEW_NAMES.length);
}

const globalShortcuts = {
  "?": actions.showHelp,
  "/": () => $(`#${getViewName()} .search`)?.focus(),
  "[": () => switchView(-1),
  "]": () => switchView(1),
};

function findShortcut(event) {
  if (hasModifier(event) || event.isComposing || isTyping(event)) return null;
  if ($("dialog[open]") || event.target.matches(FORM_FIELD_SELECTOR)) return null;
  // With a non-Latin keyboard layout, a letter key is identified by its physical position, `event.code`.
  const character = /^[ -~]$/.test(event.key) ? event.key : (/^Key(.)$/.exec(event.code)?.[1] ?? "");
  const key = event.shiftKey ? character.toUpperCase() : character.toLowerCase();
  if (event.repeat && !REPEATABLE_KEYS.includes(key)) return null;
  return views[getViewName()].shortcuts?.[key] ?? globalShortcuts[key];
}

function handleKeyDown(event) {
  // Enter clicks a focused button once for each auto-repeat.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  // Only these two keys blur a field. A change event must not: a select changes after the first typed letter.
  if (["Escape", "Enter"].includes(event.key) && event.target.matches(FORM_FIELD_SELECTOR) && !$("dialog[open]")) {
    if (event.target.matches("select")) event.preventDefault();
    event.target.blur();
  }
  let shortcut = findShortcut(event);
  if (cancelApprovalOnTyping(event, shortcut)) shortcut = null;
  if (shortcut) {
    event.preventDefault();
    shortcut(event);
  }
  recordKeyPress(event, { wasShortcut: Boolean(shortcut) });
}

function showStatus(status) {
  const { fixed_count: fixedCount, total_count: totalCount, run_count: runCount } = status;
  const progressText = totalCount ? `${formatNumber(fixedCount)} of ${formatNumber(totalCount)} fixed` : "";
  const runText = runCount ? `${formatCount(runCount, "run")} in progress · ` : "";
  $("#run-status").textContent = runText + progressText;
  $("#run-status").classList.toggle("running", runCount > 0);
  $("#blocked-count").textContent = status.blocked_count ? formatNumber(status.blocked_count) : "";
  $("#activity").innerHTML = status.activity_html;
  showErrorBanner(status.sync_error);
}

const showErrorBanner = (text) => Object.assign($("#error-banner"), { textContent: text ?? "", hidden: !text });

// The interval grows with the duration of an update, so that polling takes little CPU time from a concurrent run.
async function pollStatus(knownVersion) {
  const startTime = performance.now();
  try {
    if (!document.hidden || !knownVersion) {
      const status = await sendRequest("/status");
      showStatus(status);
      if (status.version !== knownVersion && !isDeciding) {
        await refreshViews();
        knownVersion = status.version;
      }
    }
  } catch (error) {
    showErrorBanner(error.message);
  }
  const elapsedMs = performance.now() - startTime;
  setTimeout(pollStatus, Math.min(Math.max(MIN_POLL_INTERVAL_MS, 8 * elapsedMs), MAX_POLL_INTERVAL_MS), knownVersion);
}

document.addEventListener("keydown", handleKeyDown);
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (button) actions[button.dataset.action](button, event);
});
document.addEventListener("visibilitychange", armViewGuard);
for (const searchField of $$(".view .search")) {
  let debounceTimer;
  searchField.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(views[getViewName()].refresh, SEARCH_DEBOUNCE_MS);
  });
}
addEventListener("hashchange", () => {
  showView();
  views[getViewName()].refresh();
});
addEventListener("unhandledrejection", (event) => {
  showToast(event.reason.message, { isError: true });
  if (event.reason instanceof RequestError) event.preventDefault();
});

localizeTimes(document);
showView();
if (isLive) pollStatus();
else refreshViews();
