// Runs of programs/invoices.js, for the tests of the page, the exports and comparisons.
'use strict';

const { observe } = require('./loopscope');
const { stallDuring } = require('./report');
const { withTarget } = require('./target');

const program = require.resolve('../e2e/programs/invoices');

const HOSTILE_NAME = '</script><img src=x onerror=alert(1)>;\x1b[2J\n\u202e"&';
/** As it must be shown. */
const ESCAPED_NAME = String.raw`</script><img src=x onerror=alert(1)>;\x1b[2J\x0a\u202e"&`;

/** Gives a ready target to `use`. Without inlining, each function keeps a frame of its own. */
function withInvoices(args, use) {
  return withTarget(program, { args, flags: ['--no-opt'], wrapper: ['nice', '-n', '-15'] }, use);
}

/** Watches the faulty program with these arguments. Gives the report and its two stalls. */
async function observeInvoices(args) {
  const { report, measured } = await withInvoices([], (target) => observe(target, { args }));
  const [computing, waiting] = measured.spans.map((span) => stallDuring(report, span));
  return { report, computing, waiting };
}

module.exports = { ESCAPED_NAME, HOSTILE_NAME, observeInvoices, withInvoices };
