// Moves the window and the keyboard's focus together, so that neither is left behind.

/** @param {HTMLElement} element */
export function focusOn(element) {
  if (!element.matches('a, button, [tabindex]')) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Scrolls the element to the top of the window. The focus goes to its part with `data-entry`, or to itself.
 * @param {HTMLElement} element
 */
export function jumpTo(element) {
  element.scrollIntoView();
  focusOn(element.querySelector('[data-entry]') ?? element);
}

/**
 * @param {Element} element
 * @param {number} heightPx how much of its top must be seen
 */
export function isInSight(element, heightPx) {
  const { top, height } = element.getBoundingClientRect();
  return top >= -1 && top + Math.min(height, heightPx) <= innerHeight + 1;
}

/**
 * Shows the result of a choice, with the least scrolling. The focus follows only if it would be out of sight.
 * @param {HTMLElement} element
 */
export function reveal(element) {
  element.scrollIntoView({ block: element.offsetHeight > innerHeight ? 'start' : 'nearest' });
  const focused = document.activeElement;
  if (!focused || focused === document.body || !isInSight(focused, Infinity)) focusOn(element);
}

/**
 * Makes a long list one stop of the Tab key. The arrows, Home and End move within it.
 * @template {HTMLElement} T
 * @param {T} list its links and buttons may change later
 */
export function asOneTabStop(list) {
  const items = () => /** @type {HTMLElement[]} */ ([...list.querySelectorAll('a, button')]);
  const markStop = () => {
    const all = items();
    const stop =
      all.find((item) => item === document.activeElement) ?? all.find((item) => item.ariaPressed === 'true') ?? all[0];
    for (const item of all) item.tabIndex = item === stop ? 0 : -1;
  };
  // Firefox also stops at whatever scrolls.
  for (const part of [list, ...list.querySelectorAll('.scroller')]) part.setAttribute('tabindex', '-1');
  list.addEventListener('focusin', markStop);
  list.addEventListener('keydown', (event) => {
    const all = items();
    const at = all.findIndex((item) => item === event.target);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key];
    if (next === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    all[next]?.focus();
  });
  new MutationObserver(markStop).observe(list, { childList: true, subtree: true });
  markStop();
  return list;
}
