// For writing a row: prints the advice that scenarios get, and the frames that took their time.
// Usage: node tests/advice/show.js REGEX [MAJOR [FRAME_COUNT]]
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { scratchDir } = require('../support/deployed');
const { groupScenarios, listScenarios } = require('./catalog');
const { watchGroup, withCleanup } = require('./session');

const [pattern, major = 22, frameCount = 12] = process.argv.slice(2);

/** For each frame outside the scenarios, the percentage of a span's samples that have it. */
function heaviestFrames({ nodes, samples, timeDeltas, startTime }, { startMs, durationMs }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) for (const child of node.children ?? []) byId.get(child).parent = node;
  const weights = new Map();
  let total = 0;
  let atUs = startTime;
  samples.forEach((id, index) => {
    atUs += timeDeltas[index];
    const weight = timeDeltas[index + 1] ?? 0;
    const outside = atUs < startMs * 1000 || atUs > (startMs + durationMs) * 1000;
    if (outside || /^\((idle|waiting)/.test(byId.get(id).callFrame.functionName)) return;
    const names = new Set();
    for (let node = byId.get(id); node.parent; node = node.parent) {
      const { url, functionName } = node.callFrame;
      if (url.includes(__dirname)) break;
      if (functionName.startsWith('Builtins_')) continue;
      names.add(`${url.replace(/.*\/node_modules\/|.*\/bin\/node$/, '')}#${functionName.slice(0, 60)}`);
    }
    total += weight;
    for (const name of names) weights.set(name, (weights.get(name) ?? 0) + weight);
  });
  const sorted = [...weights].reverse().sort((a, b) => b[1] - a[1]);
  return sorted.slice(0, frameCount).map(([name, weight]) => `${Math.round((100 * weight) / total)}% ${name}`);
}

withCleanup(async (t) => {
  const file = path.join(scratchDir(t), 'profile');
  for (const group of groupScenarios(listScenarios(pattern), () => Number(major))) {
    const results = await watchGroup(group, ['--save-profile', file]);
    const profile = JSON.parse(fs.readFileSync(file, 'utf8'));
    for (const [scenario, { error, answer, span, ordinary }] of results) {
      const { culprit, evidence } = answer ?? {};
      const place = culprit && `${path.basename(culprit.url)}:${culprit.lineNumber}`;
      const control = ordinary ? `; ordinary work: ${ordinary.stall?.evidence.advice}` : '';
      console.log(`${scenario.name}: ${error?.message ?? `${evidence?.advice} at ${place}, ${Math.round(span.durationMs)} ms${control}`}`);
      if (evidence) console.log(`  ${JSON.stringify(evidence)}`);
      for (const line of span ? heaviestFrames(profile, span) : []) console.log(`  ${line}`);
    }
  }
});
