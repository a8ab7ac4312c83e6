// What a reader can see of a page. The functions that are given to evaluate() run in the browser.
/* global document, getComputedStyle, innerHeight, NodeFilter, requestAnimationFrame */
'use strict';

const assert = require('node:assert/strict');

/** Waits until the top `heightPx` of the element are in the window. */
async function inSight(locator, heightPx = 150) {
  const element = await locator.elementHandle();
  const isSeen = ([one, px]) => {
    const { top, height } = one.getBoundingClientRect();
    return height > 0 && top >= -1 && top + Math.min(height, px) <= innerHeight + 1;
  };
  await locator.page().waitForFunction(isSeen, [element, heightPx]);
}

/** The element is in the window, and the keyboard's focus is in it. */
async function landedOn(locator) {
  await locator.and(locator.page().locator(':focus-within')).waitFor();
  await inSight(locator);
}

function findLayoutFaults() {
  const SQUEEZED_PX = 110;
  const faults = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth} px wide`);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (walker.nextNode()) {
    const { currentNode: node } = walker;
    if (node.parentElement.closest('svg, .mark, .source') || !node.parentElement.checkVisibility()) continue;
    if (/`|\b(undefined|NaN)\b|\[object/.test(node.data)) faults.push(`raw text: ${node.data}`);
    range.selectNodeContents(node);
    if (range.getBoundingClientRect().width > SQUEEZED_PX) continue;
    for (const { 0: word, index } of node.data.matchAll(/\w+/g)) {
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) faults.push(`a broken word: ${word}`);
    }
  }
  for (const element of document.querySelectorAll('.panel, .scroller, .legend, .lane-chart, td')) {
    const isCut = element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0;
    if (isCut && getComputedStyle(element).textOverflow !== 'ellipsis') {
      faults.push(`too wide for its ${element.tagName}.${element.className}: ${element.textContent.slice(0, 60)}`);
    }
  }
  return faults;
}

/** Charts follow a new width a frame after it is noticed. */
const afterLayout = (page) =>
  page.evaluate(async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  });

/** At each width no word is broken for want of room, nothing is pushed out of sight, and no markup shows. */
async function assertReadable(page, widths = [390, 1024]) {
  const usual = page.viewportSize();
  for (const width of widths) {
    await page.setViewportSize({ width, height: usual.height });
    await afterLayout(page);
    assert.deepEqual(await page.evaluate(findLayoutFaults), [], `${page.url()} at ${width} px`);
  }
  await page.setViewportSize(usual);
}

/** Presses Tab until the focus is on the element, and gives the number of presses. */
async function tabsTo(locator, most) {
  for (let count = 1; count <= most; count++) {
    await locator.page().keyboard.press('Tab');
    if (await locator.evaluate((element) => element === document.activeElement)) return count;
  }
  return assert.fail(`${locator} is more than ${most} presses of Tab away`);
}

module.exports = { afterLayout, assertReadable, inSight, landedOn, tabsTo };
