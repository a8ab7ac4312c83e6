// A heap snapshot of over 1 GB: whether it is written whole, and loopscope's memory meanwhile.
// BENCH_SNAPSHOT_MB sets another size. The target takes about three times as much memory.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { startLoopscope, unlessGone, withTarget } = require('../../support');
const { onTargetCore } = require('../cores');

const hoard = require.resolve('../workloads/hoard');

const SIZE_MB = Number(process.env.BENCH_SNAPSHOT_MB ?? 1100);
const RECORDS_PER_MB = 1024;
const MARK = '@end';
// On a disk, where /tmp may be in memory.
const SCRATCH_PREFIX = '/var/tmp/loopscope-snapshot-';
const LOOK_INTERVAL_MS = 10;
const PATIENCE_MS = 1_200_000;

/** The kernel's high-water mark goes with the process, so this is the last one that was read. */
async function peakRssMb({ process: child }) {
  let kilobytes = 0;
  while (child.exitCode === null && child.signalCode === null) {
    const status = unlessGone(() => fs.readFileSync(`/proc/${child.pid}/status`, 'utf8'));
    kilobytes = Number(status?.match(/^VmHWM:\s*(\d+)/m)?.[1] ?? kilobytes);
    await sleep(LOOK_INTERVAL_MS);
  }
  return kilobytes / 1024;
}

/** The file is too large to parse. Its strings come last, and each record has one. */
async function checkWhole(file, recordCount) {
  const ending = RegExp(`\\d${MARK}"`, 'g');
  let found = 0;
  let tail = '';
  for await (const chunk of fs.createReadStream(file, 'latin1')) {
    const text = tail + chunk;
    found += text.match(ending)?.length ?? 0;
    tail = text.slice(-MARK.length - 1);
  }
  if (found !== recordCount) throw new Error(`the snapshot has ${found} of ${recordCount} records`);
  if (!/\]\s*\}\s*$/.test(tail)) throw new Error('the snapshot is cut short');
}

async function takeSnapshot(pid, file, loopscopeArgs) {
  const loopscope = startLoopscope([pid, '-d', 1, '--heap-snapshot', file, '--force-snapshot', ...loopscopeArgs]);
  const [peakMb, { status, stderr }] = await Promise.all([
    peakRssMb(loopscope),
    loopscope.wait({ timeoutMs: PATIENCE_MS }),
  ]);
  if (status !== 0) throw loopscope.failure(`ended with status ${status}`);
  return { peakMb, pause: stderr.match(/paused the process for up to (\S+ s)/)[1] };
}

async function withSnapshotFile(use) {
  const dir = fs.mkdtempSync(SCRATCH_PREFIX);
  try {
    return await use(`${dir}/heap.heapsnapshot`);
  } finally {
    fs.rmSync(dir, { recursive: true });
  }
}

function snapshot({ version, loopscopeArgs }) {
  const recordCount = Math.round(SIZE_MB * RECORDS_PER_MB);
  const flags = ['--max-old-space-size=4096'];
  const options = { version, flags, args: [recordCount, MARK], wrapper: onTargetCore };
  return withSnapshotFile(async (file) => {
    const { peakMb, pause } = await withTarget(hoard, options, ({ pid }) =>
      takeSnapshot(pid, file, loopscopeArgs),
    );
    await checkWhole(file, recordCount);
    const size = `${Math.round(fs.statSync(file).size / 2 ** 20).toLocaleString('en-US')} MB`;
    return {
      heading: '`--heap-snapshot`',
      note: "The file holds every one of the target's records, and its closing brackets.",
      columns: ['Records', 'File', 'Target paused for', "loopscope's peak RSS"],
      rows: [[recordCount.toLocaleString('en-US'), size, pause, `${peakMb.toFixed(1)} MB`]],
    };
  });
}

module.exports = { peakRssMb, sections: { snapshot }, withSnapshotFile };
