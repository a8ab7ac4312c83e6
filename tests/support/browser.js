// Debian's chromium, driven by playwright-core.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

const PATIENCE_MS = 60_000;
const MS_PER_UNIT = { microseconds: 1e-3, milliseconds: 1, none: 1e-3 };

function launchBrowser() {
  const executablePath = process.env.PATH.split(path.delimiter)
    .map((folder) => path.join(folder, 'chromium'))
    .find((file) => fs.existsSync(file));
  if (!executablePath) throw new Error('chromium is not on PATH; run scripts/setup test');
  // speedscope needs WebGL, and there is no GPU.
  return chromium.launch({ executablePath, args: ['--enable-unsafe-swiftshader'] });
}

/** A page whose `problems` are its errors, dialogs, refusals by its policy, and foreign requests. */
async function watchedPage(browser, isOwn, options) {
  const viewport = { width: 1400, height: 900 };
  const page = await browser.newPage({ viewport, ...options });
  page.problems = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', (error) => page.problems.push(error.stack));
  page.on('console', (line) => line.type() === 'error' && page.problems.push(line.text()));
  page.on('request', (request) => isOwn(request.url()) || page.problems.push(request.url()));
  page.on('dialog', (dialog) => {
    page.problems.push(dialog.message());
    return dialog.dismiss();
  });
  return page;
}

/**
 * Opens a file, offline, which may request nothing but itself. `hash` is added to the address; the
 * other options are those of browser.newPage().
 */
async function openPage(browser, file, { hash = '', ...options } = {}) {
  const url = pathToFileURL(file).href;
  const page = await watchedPage(browser, (asked) => asked === url, { offline: true, ...options });
  await page.goto(url + hash);
  return page;
}

/** Opens a server's page, which may make requests of that server only. */
async function openSite(browser, url, options = {}) {
  const isOwn = (asked) => new URL(asked).origin === new URL(url).origin;
  const page = await watchedPage(browser, isOwn, options);
  await page.goto(url);
  return page;
}

/** Has speedscope import a file, and gives what it saves: the time under each name, by thread. */
async function readInSpeedscope(browser, file) {
  const app = require.resolve('speedscope/dist/release/index.html');
  const loader = `${file}.js`;
  const call = [path.basename(file), fs.readFileSync(file, 'base64')].map((s) => JSON.stringify(s));
  fs.writeFileSync(loader, `speedscope.loadFileFromBase64(${call})`);
  const viewport = { width: 600, height: 200 };
  const page = await openPage(browser, app, { hash: `#localProfilePath=${loader}`, viewport });
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByText('Export').dispatchEvent('click'),
  ]);
  const { shared, profiles } = JSON.parse(fs.readFileSync(await download.path(), 'utf8'));
  await page.close();
  return profiles.map(({ name, unit, events }) => {
    const msUnder = (prefix) =>
      events
        .filter(({ frame }) => shared.frames[frame].name.startsWith(prefix))
        .reduce((sum, { type, at }) => sum + (type === 'C' ? at : -at) * MS_PER_UNIT[unit], 0);
    return { name, msUnder };
  });
}

module.exports = { launchBrowser, openPage, openSite, readInSpeedscope };
