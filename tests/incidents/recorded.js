// Where the recordings of the incidents are kept. record.js writes them, and replay.test.js reads them.
'use strict';

const path = require('node:path');

/** The path that the checkout had while they were made. */
const RECORDED_ROOT = '/srv/app';

const recordingOf = ({ name }) => path.join(__dirname, 'recordings', name);
/** Beside the shards: { version, measured, queuedMs }, which the program and the kernel told. */
const factsFileOf = (incident) => path.join(recordingOf(incident), 'facts.json');

module.exports = { RECORDED_ROOT, factsFileOf, recordingOf };
