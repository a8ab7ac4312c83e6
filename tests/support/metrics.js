// Reading loopscope's metrics, directly and through a real Prometheus.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');

const { Child } = require('./child');
const { eventually } = require('./inspected');
const { cacheDir } = require('./nodes');

const SCRAPE_INTERVAL = '200ms';

/** Where a loopscope that was given --metrics serves them. Ask before waiting for later lines. */
async function metricsUrlOf(loopscope) {
  return (await loopscope.waitForLine(/^Serving metrics at /, { fd: 2 })).split(' ').at(-1);
}

/** Asks until the answer is truthy, and gives that. */
function until(ask, what = String(ask)) {
  return eventually(async () => (await ask()) || assert.fail(`never true: ${what}`));
}

/** The sum of the series of a metric, without its prefix, that have these labels. */
function sumOf(text, name, labels = {}) {
  const wanted = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const lines = text.split('\n').filter((line) => line.startsWith(`loopscope_${name}{`));
  return lines
    .filter((line) => wanted.every((label) => line.includes(label)))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

const scrape = async (url) => (await fetch(url)).text();

/** Waits until sumOf() is at least `least`, and gives that scrape. */
function scrapeWith(url, least, name, labels) {
  const ask = async () => {
    const text = await scrape(url);
    return sumOf(text, name, labels) >= least && text;
  };
  return until(ask, `${name} ${JSON.stringify(labels)} >= ${least}`);
}

function prometheusTool(name) {
  const binary = path.join(cacheDir, 'prometheus', 'debian', 'bin', name);
  assert.ok(fs.existsSync(binary), `${binary} is missing; scripts/test fetches it`);
  return binary;
}

/** Runs promtool on `input`, and fails unless it has nothing to object to. */
async function assertPromtoolAccepts(args, input) {
  const promtool = new Child([prometheusTool('promtool'), ...args]);
  promtool.process.stdin.end(input);
  const { status, stdout, stderr } = await promtool.wait();
  assert.equal(status, 0, stdout + stderr);
}

class Prometheus extends Child {
  /** Scrapes these URLs, and keeps its files in `dir`. `settings` add to those of its job. */
  constructor(dir, urls, settings = {}) {
    const config = path.join(dir, 'prometheus.yml');
    const targets = urls.map((url) => new URL(url).host);
    const job = { job_name: 'loopscope', static_configs: [{ targets }], ...settings };
    const global = { scrape_interval: SCRAPE_INTERVAL };
    fs.writeFileSync(config, JSON.stringify({ global, scrape_configs: [job] }));
    super([
      ...[prometheusTool('prometheus'), `--config.file=${config}`],
      ...[`--storage.tsdb.path=${path.join(dir, 'data')}`, '--web.listen-address=127.0.0.1:0'],
    ]);
  }

  async ready() {
    const line = await this.waitForLine(/msg="Listening on"/, { fd: 2 });
    this.address = line.match(/address=(\S+)/)[1];
    await until(async () => (await fetch(`http://${this.address}/-/ready`)).ok);
  }

  /** The series of an instant query, as [{ labels, value }]. */
  async query(query) {
    const url = `http://${this.address}/api/v1/query?${new URLSearchParams({ query })}`;
    const { data, error } = await (await fetch(url)).json();
    assert.equal(error, undefined, query);
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }
}

module.exports = {
  Prometheus,
  assertPromtoolAccepts,
  metricsUrlOf,
  scrape,
  scrapeWith,
  sumOf,
  until,
};
