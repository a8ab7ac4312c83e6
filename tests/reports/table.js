// Public reports of real faults, each rebuilt as programs/NAME.js, whose line marked "guilty" is in the function `guilty`.
// `fix` is what the report's thread settled on. The answers were written before loopscope saw the programs.
'use strict';

module.exports = [
  {
    name: 'token-secret',
    report: 'https://github.com/Budibase/budibase/pull/14994',
    guilty: 'authenticate',
    fix: 'Make a KeyObject of the secret once, and give that to jsonwebtoken in place of the string.',
  },
  {
    name: 'zoned-dates',
    report: 'https://github.com/data-fair/data-fair/pull/464',
    guilty: 'localTime',
    fix: 'Format with one kept Intl.DateTimeFormat for each zone in place of dayjs.tz() for each row.',
  },
  {
    name: 'glob-owners',
    report: 'https://github.com/constructive-io/constructive/pull/1667',
    guilty: 'packageOf',
    fix: 'Keep one Minimatch for each pattern, and call its match().',
  },
  {
    name: 'record-schema',
    report: 'https://github.com/NangoHQ/nango/pull/2502',
    guilty: 'checkRecord',
    fix: 'Compile the schema once for each model, and keep the validator.',
  },
  {
    name: 'code-blocks',
    report: 'https://github.com/markedjs/marked/pull/668',
    guilty: 'colour',
    fix: 'Give highlight.js the language of the block, so that it does not try them all.',
  },
  {
    name: 'allowed-ids',
    report: 'https://github.com/medic/cht-core/issues/5942',
    guilty: 'allowedIds',
    fix: 'Remove duplicates with a Set (or lodash), not with the quadratic uniq() of underscore.',
  },
  {
    name: 'edit-patch',
    report: 'https://github.com/MiniMax-AI/minimax-code/pull/284',
    guilty: 'describeEdit',
    fix: 'Bound the diff with maxEditLength or timeout, and leave the patch out beyond that.',
  },
  {
    name: 'prompt-tokens',
    report: 'https://github.com/codergautam/openai-gpt-token-counter/pull/5',
    guilty: 'countTokens',
    fix: 'Build the encoder once for each model, and keep it.',
  },
  {
    name: 'pretty-log',
    report: 'https://github.com/winstonjs/winston/issues/1458',
    guilty: 'recordPoll',
    fix: 'Drop the prettyPrint format, which runs util.inspect on each entry, and log JSON.',
  },
  {
    name: 'merged-cells',
    report: 'https://github.com/exceljs/exceljs/issues/637',
    guilty: 'addLine',
    fix: 'Bypass or patch the check in mergeCells() that compares each merge with all earlier ones.',
  },
  {
    name: 'model-prices',
    report: 'https://github.com/diegosouzapw/OmniRoute/issues/9685',
    guilty: 'loadPrices',
    fix: 'Read and parse the price table once, not once for each model.',
  },
  {
    name: 'upload-chunks',
    report: 'https://github.com/teambit/bit/pull/3854',
    guilty: 'onChunk',
    fix: 'Collect the chunks in an array, and concatenate them once at the end.',
  },
  {
    name: 'sync-queue',
    report: 'https://github.com/garden-co/classic-jazz/pull/1214',
    guilty: 'pull',
    fix: 'Use a linked list (or any queue with a constant-time pull) in place of Array.shift().',
  },
  {
    name: 'agent-ca',
    report: 'https://github.com/nodejs/node/issues/52549',
    guilty: 'callService',
    fix: 'Load the certificates once (NODE_EXTRA_CA_CERTS, or one secureContext), not through `ca` on each connection.',
  },
  {
    name: 'search-rows',
    report: 'https://github.com/backstage/backstage/issues/32764',
    guilty: 'addRow',
    fix: 'Keep the keys seen in a Set in place of scanning the rows with some().',
  },
  {
    name: 'libc-probe',
    report: 'https://github.com/microsoft/vscode/pull/322260',
    guilty: 'libcFamily',
    fix: 'Find the libc without process.report.getReport(), or set process.report.excludeNetwork.',
  },
  {
    name: 'trailing-blanks',
    report: 'https://github.com/openpgpjs/openpgpjs/pull/848',
    guilty: 'trimLines',
    fix: 'Trim each line with a loop from its end in place of the backtracking regular expression.',
  },
  {
    name: 'ping-monitor',
    report: 'https://github.com/louislam/uptime-kuma/pull/4123',
    guilty: 'probe',
    fix: 'Run the command with the asynchronous spawn or execFile.',
  },
  {
    name: 'debug-event',
    report: 'https://github.com/CodeGenieApp/serverless-express/issues/613',
    guilty: 'proxy',
    fix: 'Call util.inspect only when the debug level is on.',
  },
  {
    name: 'cache-expiry',
    report: 'https://github.com/hpcloud/npm-lazy-mirror/issues/11',
    guilty: 'remember',
    fix: 'Keep the delay of setInterval under 2^31 ms (it was scaled twice): a longer one fires every millisecond.',
  },
];
