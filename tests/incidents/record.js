// Records the incidents that `make check` replays: `make record-incidents`, as root on an idle machine.
// A recording that gives a wrong answer is not kept, and the run fails.
'use strict';

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');

const { loadMode } = require('../accuracy/modes');
const { cacheDir, loopscopePath, root } = require('../support');
const { describeMiss } = require('./judge');
const { RECORDED_ROOT, factsFileOf, recordingOf } = require('./recorded');
const { runIncident, whyNot } = require('./run');
const { chooseVersions, withEdgeTolerance } = require('./suite');
const { incidents } = require('./table');

// A recording holds paths and the host's name, and this machine's own must stay out of it.
const DISGUISE = `
  checkout=$1 cache=$2 loopscope=$3
  shift 3
  hostname example
  mount -t tmpfs none /mnt
  mkdir -p /mnt/cache /mnt/app/tests /mnt/app/node_modules
  cp "$loopscope" "$(dirname "$loopscope")/incidents/anonymize" /mnt
  mount --bind "$cache" /mnt/cache
  for dir in tests node_modules; do mount --bind "$checkout/$dir" /mnt/app/$dir; done
  mount --rbind /mnt /srv
  cd ${RECORDED_ROOT}
  exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LOOPSCOPE=/srv/loopscope LOOPSCOPE_CACHE=/srv/cache "$@"`;

function runDisguised(names) {
  const shell = ['sh', '-ec', DISGUISE, 'sh', root, cacheDir, loopscopePath];
  const argv = ['--mount', '--uts', ...shell, process.execPath, 'tests/incidents/record.js', ...names];
  return spawnSync('unshare', argv, { stdio: 'inherit' }).status ?? 1;
}

/** Gives what is wrong with the new recording: nothing, if it is kept. */
async function record(incident) {
  const [version] = chooseVersions({ ...incident, everyMajor: false }, incidents.indexOf(incident), 1);
  const mode = { ...loadMode('ebpf'), recordTo: '/srv/draft' };
  const obstacle = whyNot(incident, version, mode);
  if (obstacle) return [obstacle];
  const { checks, measured, queuedMs } = await runIncident(withEdgeTolerance(incident), version, mode);
  const misses = checks.filter(({ ok }) => !ok).map(describeMiss);
  if (misses.length > 0) return misses;
  fs.rmSync(recordingOf(incident), { recursive: true, force: true });
  execFileSync('/srv/anonymize', [mode.recordTo, recordingOf(incident)]);
  fs.writeFileSync(factsFileOf(incident), `${JSON.stringify({ version, measured, queuedMs })}\n`);
  return [];
}

async function main(names) {
  const unknown = names.find((name) => !incidents.some((incident) => incident.name === name));
  if (unknown) throw new Error(`table.js has no incident "${unknown}"`);
  if (root !== RECORDED_ROOT) return runDisguised(names);
  let status = 0;
  for (const incident of incidents.filter(({ name }) => names.length === 0 || names.includes(name))) {
    const misses = await record(incident);
    console.log(`${incident.name}: ${misses.join('; ') || 'recorded'}`);
    if (misses.length > 0) status = 1;
  }
  return status;
}

main(process.argv.slice(2)).then((status) => (process.exitCode = status));
