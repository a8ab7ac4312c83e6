// Plants every fault on every driver, against real servers: run.js [PATTERN], to match "pg: leak".
'use strict';

const { majorOf, versions } = require('../../support');
const { DRIVERS, FAULTS, check, missingServer, plant, startServer } = require('./cases');

// Two servers at a time, with about as many rows each.
const LANES = [
  ['postgres', 'redis'],
  ['mariadb', 'mongodb', 'http'],
];

const pattern = new RegExp(process.argv[2] ?? '');
const rows = Object.entries(DRIVERS)
  .flatMap(([driver, { server, without = [] }]) =>
    Object.keys(FAULTS).flatMap((fault) => (without.includes(fault) ? [] : [{ driver, server, fault }])),
  )
  .map((row, index) => ({ ...row, version: majorOf(versions.latest[index % versions.latest.length]) }))
  .filter(({ driver, fault }) => pattern.test(`${driver}: ${fault}`));

async function runRow(db, row) {
  const { driver, fault, version } = row;
  const name = `${driver}: ${fault} (Node ${version})`;
  try {
    const result = await plant(db, driver, fault, { version });
    check(result, driver, fault);
    row.passed = true;
    console.log(`ok    ${name}  ${result.report.headline}`);
  } catch (error) {
    console.log(`FAIL  ${name}\n${error.message.replace(/^/gm, '        ')}`);
  }
}

async function runServer(kind) {
  const own = rows.filter(({ server }) => server === kind);
  if (!own.length) return;
  if (missingServer(kind)) {
    console.log(`FAIL  ${own.length} rows: ${missingServer(kind)}`);
    return;
  }
  const db = await startServer(kind);
  try {
    for (const row of own) await runRow(db, row);
  } finally {
    await db.stop();
  }
}

async function main() {
  await Promise.all(
    LANES.map(async (kinds) => {
      for (const kind of kinds) await runServer(kind);
    }),
  );
  const passedCount = rows.filter(({ passed }) => passed).length;
  console.log(`${passedCount} of ${rows.length} rows are right`);
  process.exitCode = passedCount === rows.length && rows.length ? 0 : 1;
}

main();
