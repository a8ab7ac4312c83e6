// The eBPF engine, as root.
'use strict';

module.exports = {
  args: ['--engine', 'ebpf'],
  passPercent: { cause: 95, function: 95, line: 95, timing: 95, evidence: 95, report: 95 },
};
