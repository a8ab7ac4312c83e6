// Debian's chromium, driven by playwright-core.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

const PATIENCE_MS = 60_000;

function launchBrowser() {
  const executablePath = process.env.PATH.split(path.delimiter)
    .map((folder) => path.join(folder, 'chromium'))
    .find((file) => fs.existsSync(file));
  if (!executablePath) throw new Error('chromium is not on PATH; run scripts/setup test');
  // speedscope needs WebGL, and there is no GPU.
  return chromium.launch({ executablePath, args: ['--enable-unsafe-swiftshader'] });
}

/**
 * Opens a file, offline. The page's `problems` are its errors, dialogs, refusals by its policy, and
 * its requests for anything but itself. `hash` is added to the address; the other options are
 * those of browser.newPage().
 */
async function openPage(browser, file, { hash = '', ...options } = {}) {
  const url = pathToFileURL(file).href;
  const viewport = { width: 1400, height: 900 };
  const page = await browser.newPage({ offline: true, viewport, ...options });
  page.problems = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', (error) => page.problems.push(error.stack));
  page.on('console', (line) => line.type() === 'error' && page.problems.push(line.text()));
  page.on('request', (request) => request.url() === url || page.problems.push(request.url()));
  page.on('dialog', (dialog) => {
    page.problems.push(dialog.message());
    return dialog.dismiss();
  });
  await page.goto(url + hash);
  return page;
}

module.exports = { launchBrowser, openPage };
