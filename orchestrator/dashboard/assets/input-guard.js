// Distinguishes a deliberate key press or click from typing, a double press and auto-repeat.
// Times are event timestamps, so a key that was queued while the page was busy counts from when it was pressed.

const MIN_DECISION_DELAY_MS = 500;
const TYPING_TIMEOUT_MS = 1000;

let previousInputTime = -Infinity;
let typingEndTime = -Infinity;

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
const isCharacterKey = (event) => !hasModifier(event) && (/^\S$/u.test(event.key) || /^Key.$/.test(event.code));

// Guards one target of a decision: a patch, a dialog or a group of issues.
class DecisionGuard {
  #paintTime = Infinity;
  #frameRequestId = 0;

  disarm() {
    cancelAnimationFrame(this.#frameRequestId);
    this.#paintTime = Infinity;
  }

  // A background tab paints no frame, so its guard stays disarmed.
  armAtNextPaint() {
    this.disarm();
    this.#frameRequestId = requestAnimationFrame(() => (this.#paintTime = performance.now()));
  }

  // True if the target was on screen, with no other input, for MIN_DECISION_DELAY_MS before `event`.
  acceptsEvent(event) {
    const idleMs = event.timeStamp - Math.max(this.#paintTime, previousInputTime);
    previousInputTime = event.timeStamp;
    return !event.repeat && event.detail <= 1 && idleMs >= MIN_DECISION_DELAY_MS;
  }
}

// Typing starts with a character that is not a shortcut. Enter, Escape or TYPING_TIMEOUT_MS without input ends it.
const isTyping = (event) => event.timeStamp < typingEndTime;

function recordKeyPress(event, { wasShortcut }) {
  if (["Enter", "Escape"].includes(event.key)) typingEndTime = -Infinity;
  if (!isCharacterKey(event)) return;
  previousInputTime = event.timeStamp;
  if (!wasShortcut) typingEndTime = event.timeStamp + TYPING_TIMEOUT_MS;
}
