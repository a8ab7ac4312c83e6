// Debian's chromium and firefox-esr, driven by playwright-core.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const zlib = require('node:zlib');
const { chromium, firefox } = require('playwright-core');

const PATIENCE_MS = 60_000;
const MS_PER_UNIT = { microseconds: 1e-3, milliseconds: 1, none: 1e-3 };

// Beside those that playwright-core sets, which turn off updates, telemetry and safe browsing.
const QUIET_FIREFOX = {
  'browser.region.network.url': '',
  'dom.push.connection.enabled': false,
  'media.gmp-manager.updateEnabled': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.dns.disablePrefetch': true,
  'network.trr.mode': 5,
  // Else it takes a network with only a loopback for none.
  'network.manage-offline-status': false,
  // Else it starts a spare process at each change of site.
  'dom.ipc.processPrelaunch.enabled': false,
  'dom.ipc.keepProcessesAlive.file': 1,
  'dom.ipc.keepProcessesAlive.web': 1,
};

function onPath(command) {
  const files = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, command));
  const found = files.find((file) => fs.existsSync(file));
  if (!found) throw new Error(`${command} is not on PATH; run scripts/setup test`);
  return found;
}

/** `env` adds to the environment. */
function launchBrowser(env = {}) {
  // speedscope needs WebGL, and there is no GPU.
  const args = ['--enable-unsafe-swiftshader'];
  return chromium.launch({ executablePath: onPath('chromium'), args, env: { ...process.env, ...env } });
}

/** Chromium, until the test ends. */
async function browserFor(t) {
  const launch = launchBrowser();
  t.after(async () => (await launch).close());
  return launch;
}

/** Over WebDriver BiDi, which listens on a port: call it in a network namespace of the test's own. */
function launchFirefox(env = {}) {
  const options = { channel: 'moz-firefox', executablePath: onPath('firefox-esr'), firefoxUserPrefs: QUIET_FIREFOX };
  return firefox.launch({ ...options, env: { ...process.env, ...env } });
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

/** Has `change` edit the data that a page holds. */
function editPage(file, change) {
  const html = fs.readFileSync(file, 'utf8');
  const [, packed] = html.match(/id="data"[^>]*>([^<]+)/);
  const data = JSON.parse(zlib.gunzipSync(Buffer.from(packed, 'base64')));
  change(data);
  const repacked = zlib.gzipSync(JSON.stringify(data)).toString('base64');
  fs.writeFileSync(file, html.replace(packed, repacked));
}

/** Drags, each as a share of an axis at which it starts, the pixels of its end, and what it means. */
const DRAGS = [
  { name: 'within', start: 0.25, end: (width) => [0.5 * width, 0], expected: [0.25, 0.5] },
  { name: 'past the right', start: 0.7, end: (width) => [width + 3, 0], expected: [0.7, 1] },
  { name: 'past the left', start: 0.3, end: () => [-3, 0], expected: [0, 0.3] },
  { name: 'drifting down', start: 0.2, end: (width) => [0.4 * width, 20], expected: [0.2, 0.4] },
  { name: 'back and far up', start: 0.6, end: (width) => [0.4 * width, -90], expected: [0.4, 0.6] },
];

/** Makes one of DRAGS over an element, with the mouse. */
async function dragOver(locator, { start, end }) {
  await locator.scrollIntoViewIfNeeded();
  const { mouse } = locator.page();
  const { x, y, width, height } = await locator.boundingBox();
  const [right, down] = end(width);
  await mouse.move(x + start * width, y + height / 2);
  await mouse.down();
  await mouse.move(x + right, y + height / 2 + down, { steps: 4 });
  await mouse.up();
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

module.exports = {
  DRAGS,
  browserFor,
  dragOver,
  editPage,
  launchBrowser,
  launchFirefox,
  openPage,
  openSite,
  readInSpeedscope,
  watchedPage,
};
