// The view of blocked and declined issues, in groups.

const groupGuard = new DecisionGuard();
let selectedGroupId; // undefined until the first load; null after the selected group has left the list

const getGroupCards = () => $$(".issue-group:not([hidden])");
const getSelectedGroupIndex = () => getGroupCards().findIndex((card) => card.dataset.row === selectedGroupId);
const formatGroupOrder = () => getGroupCards().map((card) => card.dataset.row).join();

function selectGroup(index) {
  const cards = getGroupCards();
  const card = cards[Math.max(0, Math.min(index, cards.length - 1))];
  markCurrent($$(".issue-group"), card);
  selectedGroupId = card?.dataset.row;
  return card;
}

const moveGroupSelection = (offset) =>
  selectGroup(getSelectedGroupIndex() + offset)?.scrollIntoView({ block: "nearest" });

actions.retryGroup = async (button, event) => {
  if (!button || button.disabled) return;
  if (!groupGuard.acceptsEvent(event)) return showToast("Not retried: too soon after the previous input");
  const card = button.closest(".issue-group");
  const index = getGroupCards().indexOf(card);
  button.disabled = true;
  groupGuard.disarm();
  try {
    const result = await postJson("/retry", { keys: JSON.parse(card.dataset.keys) });
    showToast(`${formatCount(result.issues, "issue")} queued for the next sonar run of ${result.owners.join(", ")}`);
  } finally {
    await views.blocked.refresh().finally(() => groupGuard.armAtNextPaint());
    if (selectedGroupId === null) selectGroup(index);
  }
};

for (const eventType of ["click", "focusin"]) {
  $("#blocked").addEventListener(eventType, ({ target }) => {
    const card = target.closest(".issue-group");
    if (card) selectGroup(getGroupCards().indexOf(card));
  });
}

views.blocked = {
  guard: groupGuard,
  // A refresh never moves the selection to another group, which `t` would then retry.
  async refresh() {
    const previousOrder = formatGroupOrder();
    await refreshContent("blocked");
    if (formatGroupOrder() !== previousOrder) groupGuard.armAtNextPaint(); // another button may be under the pointer
    if (selectedGroupId === undefined || getSelectedGroupIndex() >= 0) return selectGroup(getSelectedGroupIndex());
    selectedGroupId = null;
    markCurrent($$(".issue-group"), null);
  },
  shortcuts: {
    j: () => moveGroupSelection(1),
    n: () => moveGroupSelection(1),
    k: () => moveGroupSelection(-1),
    t: (event) => actions.retryGroup($('.issue-group[aria-current] [data-action="retryGroup"]'), event),
  },
};
