// The ptrace engine, as the target's unprivileged owner, who may usually use perf_event_open.
'use strict';

const fs = require('node:fs');

const NOBODY = 65534;
const YAMA_SCOPE = '/proc/sys/kernel/yama/ptrace_scope';

const yamaForbids = fs.existsSync(YAMA_SCOPE) && Number(fs.readFileSync(YAMA_SCOPE, 'utf8')) > 0;

module.exports = {
  ...require('./ptrace-cap'),
  wrapper: [],
  uid: NOBODY,
  unavailable: yamaForbids && 'Yama lets no unprivileged user trace a process that it did not start',
};
