// Stalls and waits that are easily charged to the wrong request, or to none.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { observe, startTarget } = require('../support');
const { owned } = require('../support/deployed');
const { BareClient, favoured } = require('../support/web-client');

const program = require.resolve('./programs/shared-work');

for (const [version, args] of [[18, []], [26, []], [22, ['sdk']]]) {
  test(`shared work is blamed on no bystander, on Node ${version} ${args}`, async (t) => {
    const target = owned(t, await startTarget(program, { version, args, wrapper: favoured }));
    const clients = Array.from({ length: 6 }, () => new BareClient(target.ready.port));
    const [first, second] = clients;
    const share = async (one, other) => {
      const call = first.call(one);
      await target.message('sharing');
      await Promise.all([call, second.call(other)]);
    };
    const steps = [
      () => first.call('GET /given-up'),
      () => first.call('GET /unanswered'),
      () => share('GET /heavy', 'GET /light'),
      () => share('GET /framed-heavy', 'GET /framed-light'),
      () => share('GET /framed-late', 'GET /framed-light'),
      () => first.call('GET /poll'),
      async () => {
        const own = first.call('GET /own');
        await target.message('blocking');
        await Promise.all([own, ...clients.slice(1).map((client) => client.call('GET /small'))]);
      },
    ];
    const during = async () => {
      for (const step of steps) {
        for (const client of clients) await client.call('GET /ping');
        await step();
      }
    };
    const { report } = await observe(target, { args: ['--requests'], during, wrapper: favoured });

    assert.deepEqual(
      report.stalls.map(({ request }) => request?.route ?? null),
      ['/heavy', '/framed-heavy', '/framed-late', null, '/own', '/small'],
    );
    assert.equal(report.stalls.at(-1).request.traceId, null);
    const verdictOf = (path) => report.requests.find((one) => one.path === path).verdict;
    assert.match(verdictOf('/given-up'), /; 1\d\d ms waiting for 127\.0\.0\.1:\d+ \(given up\)/);
    assert.match(verdictOf('/unanswered'), /; 1\d\d ms waiting for \S+ \(unanswered\)/);
  });
}
