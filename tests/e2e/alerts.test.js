// packaging/alerts.yml under `promtool test rules`. otlp.test.js checks its names against an agent.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { root } = require('../support');
const { scratchDir } = require('../support/deployed');
const { assertPromtoolAccepts } = require('../support/metrics');

const rules = `${root}/packaging/alerts.yml`;
const MAIN = 'service="shop",loop="main"';
const SHOP = 'service="shop"';
const ROUTE = 'service="shop",method="GET",route="/me"';

/** Twenty minutes of a series, from `start` and rising by `step` each minute. */
const rising = (step, start = 0) => `${start}+${step}x20`;
const level = (value) => rising(0, value);
const once = '0x14 1x6';

// A service that has small faults, none of which is worth an alert.
const calm = {
  up: level(1),
  loopscope_threshold_seconds: level(0.05),
  [`loopscope_ongoing_stall_seconds{${MAIN}}`]: level(0.4),
  'loopscope_ongoing_stall_seconds{service="shop",loop="worker"}': rising(60),
  [`loopscope_stall_seconds_sum{${MAIN},cause="json-heavy"}`]: rising(2),
  [`loopscope_stall_seconds_sum{${MAIN},cause="sync-io"}`]: level(0),
  [`loopscope_loop_watched_seconds_total{${MAIN}}`]: rising(60),
  [`loopscope_loop_utilisation_max_ratio{${MAIN}}`]: '0.5x17 1x3',
  [`loopscope_throttled_seconds_total{${SHOP}}`]: rising(1),
  [`loopscope_ongoing_findings{${MAIN},type="memory-growth"}`]: level(0),
  [`loopscope_memory_time_left_seconds{${SHOP}}`]: level(1800),
  [`loopscope_out_of_memory_total{${SHOP}}`]: level(3),
  [`loopscope_crashes_total{${SHOP}}`]: level(3),
  [`loopscope_requests_failed_total{${ROUTE}}`]: rising(2),
  [`loopscope_request_seconds_count{${ROUTE}}`]: rising(100),
  [`loopscope_requests_hanging{${ROUTE}}`]: level(0),
  [`loopscope_blind_seconds_total{${SHOP}}`]: once,
  loopscope_unwatched_processes: level(0),
  loopscope_unrecorded_events_total: level(0),
  'loopscope_otlp_dropped_total{signal="logs",reason="rejected"}': level(7),
};

// The alerts that must fire, and no others, when these series differ from the calm ones.
const cases = [
  [[], {}],
  [[], { [`loopscope_requests_failed_total{${ROUTE}}`]: rising(0.5), [`loopscope_request_seconds_count{${ROUTE}}`]: rising(1) }],
  [[], { up: level(0), loopscope_threshold_seconds: '_x20' }],
  [['LoopStuck'], { [`loopscope_ongoing_stall_seconds{${MAIN}}`]: '0x18 30 90' }],
  [['LoopBlocked'], { [`loopscope_stall_seconds_sum{${MAIN},cause="sync-io"}`]: rising(2) }],
  [['LoopSaturated'], { [`loopscope_loop_utilisation_max_ratio{${MAIN}}`]: level(0.95) }],
  [['CpuThrottled'], { [`loopscope_throttled_seconds_total{${SHOP}}`]: rising(12) }],
  [['Finding'], { [`loopscope_ongoing_findings{${MAIN},type="slow-query"}`]: level(1) }],
  [['Finding', 'MemoryRunningOut'], { [`loopscope_ongoing_findings{${MAIN},type="memory-growth"}`]: level(1) }],
  [['OutOfMemory'], { [`loopscope_out_of_memory_total{${SHOP}}`]: once }],
  [['Crashed'], { [`loopscope_crashes_total{${SHOP}}`]: once }],
  [['RequestsFailing'], { [`loopscope_requests_failed_total{${ROUTE}}`]: rising(10) }],
  [['RequestsHanging'], { [`loopscope_requests_hanging{${ROUTE}}`]: level(4) }],
  [['Down'], { up: '1x9 0x11', loopscope_threshold_seconds: '0.05x9 stale' }],
  [['Blind'], { [`loopscope_blind_seconds_total{${SHOP}}`]: rising(6) }],
  [['Unwatched'], { loopscope_unwatched_processes: level(1) }],
  [['NotRecording'], { loopscope_unrecorded_events_total: once }],
  [['OtlpDropping'], { 'loopscope_otlp_dropped_total{signal="logs",reason="rejected"}': rising(1) }],
];

function scraped(series) {
  const [name, labels] = series.split(/[{}]/);
  return `${name}{job="loopscope",instance="web-1:9464"${name === 'up' ? '' : ',host="web-1"'},${labels ?? ''}}`;
}

test('each alert fires on its fault, and on no other', async (t) => {
  const file = `${scratchDir(t)}/cases.yml`;
  const tests = cases.map(([alerts, changed]) => ({
    interval: '1m',
    input_series: Object.entries({ ...calm, ...changed }).map(([series, values]) => ({ series: scraped(series), values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '20m',
        exp_samples: alerts.map((name) => ({ labels: `{alertname="Loopscope${name}"}`, value: 1 })),
      },
    ],
  }));
  fs.writeFileSync(file, JSON.stringify({ rule_files: [rules], tests }));
  await assertPromtoolAccepts(['test', 'rules', file]);

  const names = [...fs.readFileSync(rules, 'utf8').matchAll(/alert: Loopscope(\w+)/g)].map(([, name]) => name);
  assert.deepEqual(names, [...new Set(cases.flatMap(([alerts]) => alerts))]);
  const manual = fs.readFileSync(`${root}/docs/reference/metrics.md`, 'utf8');
  assert.deepEqual(names.filter((name) => !manual.includes(`\`Loopscope${name}\``)), []);
});
