// What the inspector adds: lag, slow calls, targets and heap snapshots; and peers that are none.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const { asUser } = require('../accuracy/modes');
const { Child, assertNear, endOf, markedLines, nodePath, observe, stallDuring, versions } = require('../support');
const { favoured, owned, scratchDir } = require('../support/deployed');
const { ask, eventually, finish, newNetwork } = require('../support/inspected');

const impostor = require.resolve('./programs/impostor');
const forwarder = require.resolve('./programs/forwarder');
const outgoing = require.resolve('./programs/outgoing.mjs');
const NOBODY = 65534;
// Reserved for documentation. The test gives it to the loopback of its own network.
const OTHER_ADDRESS = '192.0.2.1';
const CLOCK_AHEAD_S = 5000;
const inOtherTime = ['unshare', '--time', `--monotonic=${CLOCK_AHEAD_S}`, '--pid', '--fork', '--kill-child'];
const onHostClock = (span) => ({ ...span, startMs: span.startMs - CLOCK_AHEAD_S * 1000 });

/** Gives a stall and the lag that is joined to it. */
function joined(report, span) {
  const stall = stallDuring(report, span);
  const lag = report.lagEvents.find(({ stallId }) => stallId === stall.id);
  assert.ok(lag, `no lag is joined to stall ${stall.id}: ${JSON.stringify(report.lagEvents)}`);
  return { stall, lag };
}

describe('lag', () => {
  for (const version of [18, 26]) {
    test(`Node ${version}, in namespaces: the probe fires when its stall ends`, async (t) => {
      const network = await newNetwork(t);
      const target = await network.start({ version, wrapper: [...favoured, ...inOtherTime] });
      const { report, measured } = await observe(target, {
        args: ['--inspect', '-i', 20],
        async during() {
          const spans = [];
          while (spans.length < 3) spans.push(await ask(target, 'stall 150'));
          return spans;
        },
      });
      const pairs = measured.map((span) => joined(report, onHostClock(span)));
      // A busy machine may take the CPU in between, but it cannot make two clocks agree.
      const gapsMs = pairs.map(({ stall, lag }) => Math.abs(lag.endMs - endOf(stall)));
      assertNear(Math.min(...gapsMs), 0, 2, 'from the end of the stall to the probe');
      assert.ok(pairs[0].lag.stack.some(({ fn }) => fn === 'crunch'));
      assert.deepEqual(network.ports(), []);
    });
  }

  test('over IPv6 and by port alone, another clock is measured', async (t) => {
    const network = await newNetwork(t);
    if (!fs.existsSync('/proc/net/if_inet6')) return t.skip('this kernel has no IPv6');
    const target = await network.start({ flags: ['--inspect=[::1]:9300'], wrapper: inOtherTime });
    const loopscope = await network.watch(['-H', '::1', '-P', 9300]);
    const span = onHostClock(await ask(target, 'stall 300'));
    const report = await finish(loopscope);
    const { lag } = joined(report, span);
    assert.equal(report.engine, 'cdp');
    assert.ok(lag.clockErrorMs > 0 && lag.endMs + lag.clockErrorMs >= endOf(span));
  });

  test('a forwarded port is followed, and an open network is warned of', async (t) => {
    const network = await newNetwork(t);
    await network.addAddress(OTHER_ADDRESS);
    const target = await network.start({ flags: ['--inspect=9300'] });
    await network.start({ script: forwarder, args: [OTHER_ADDRESS, 9400, 9300] });
    const loopscope = await network.watch(['-H', OTHER_ADDRESS, '-P', 9400]);
    const span = await ask(target, 'stall 300');
    const report = await finish(loopscope);
    joined(report, span);
    assert.match(report.warnings.join('\n'), /at 192\.0\.2\.1:9400 has no authentication/);
    await network.assertNoTrace(target, [9300, 9400]);
  });

  test('a name that only starts like a loopback address is warned of', async (t) => {
    const network = await newNetwork(t);
    const hosts = path.join(scratchDir(t), 'hosts');
    fs.writeFileSync(hosts, '127.0.0.1 127.localhost\n');
    await network.start({ flags: ['--inspect=9300'] });
    const wrapper = ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', hosts];
    const args = ['-H', '127.localhost', '-P', 9300, '-d', 0.1, '--json'];
    const { stderr } = await network.loopscope(args, { wrapper }).wait();
    assert.match(stderr, /at 127\.localhost:9300 has no authentication/);
  });

  test('the ptrace engine explains lag too', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ wrapper: favoured });
    const loopscope = await network.watch([target.pid, '--engine', 'ptrace', '--inspect']);
    const span = await ask(target, 'stall 300');
    const { lag } = joined(await finish(loopscope), span);
    assert.ok(lag.stack.some(({ fn }) => fn === 'crunch'));
    await network.assertNoTrace(target);
  });

  test('--engine cdp needs no privilege', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ wrapper: asUser(NOBODY) });
    const loopscope = await network.watch([target.pid, '--engine', 'cdp'], { wrapper: asUser(NOBODY) });
    const span = await ask(target, 'stall 300');
    assert.equal(joined(await finish(loopscope), span).stall.culprit.functionName, 'crunch');
    await network.assertNoTrace(target);
  });
});

describe('slow calls', { concurrency: 3 }, () => {
  const expected = [
    ['http', { type: 'http', protocol: 'http', target: '127.0.0.1:8080/users', statusCode: 201 }],
    ['reset', { type: 'http', method: 'GET', target: '127.0.0.1:8080/reset', error: 'socket hang up' }],
    ['https', { type: 'http', protocol: 'https', target: '127.0.0.1:8443/orders', statusCode: 201 }],
    ['fetch', { type: 'fetch', method: 'POST', target: '127.0.0.1:8080/carts', statusCode: 201 }],
    ['tcp', { type: 'tcp', target: 'database:8080' }],
    ['refused', { type: 'tcp', target: 'cache:1', error: 'connect ECONNREFUSED 127.0.0.1:1' }],
    ['lookup', { type: 'dns', target: 'localhost' }],
    ['promisedLookup', { type: 'dns', target: 'localhost' }],
    ['wrappedLookup', { type: 'dns', target: 'LOCALHOST' }],
    [undefined, { type: 'dns', target: 'LOCALHOST', caller: null }],
    [undefined, { type: 'dns', target: 'shop.test' }],
  ];
  const address = { address: '127.0.0.1', family: 4 };
  const seenWithoutProbe = {
    http: 201,
    reset: 'ECONNRESET',
    https: 201,
    fetch: 'made',
    tcp: true,
    refused: 'ECONNREFUSED',
    lookup: address,
    promisedLookup: address,
    twoLookups: true,
    query: ['127.0.0.1'],
  };

  for (const version of versions.latest) {
    test(`Node ${version}: each kind, with its caller`, async (t) => {
      const pipe = path.join(scratchDir(t), 'pipe');
      execFileSync('mkfifo', [pipe]);
      const network = await newNetwork(t);
      const env = { UV_THREADPOOL_SIZE: 1 };
      const target = await network.start({ script: outgoing, version, args: [pipe], env });
      const { report, measured } = await observe(target, { args: ['--inspect', '--io-threshold', 100] });

      assert.deepEqual(measured.seen, seenWithoutProbe);
      for (const [mark, fields] of expected) {
        const line = mark && markedLines(outgoing, mark)[0];
        const matches = (event) =>
          Object.entries(fields).every(([key, value]) => event[key] === value) &&
          event.duration >= 100 &&
          (!mark || (event.caller?.url === outgoing && event.caller.lineNumber === line));
        const found = report.slowIOEvents.filter(matches);
        assert.equal(found.length, 1, `${mark}: ${JSON.stringify(report.slowIOEvents)}`);
      }
    });
  }

  test('--no-io wraps and subscribes to nothing', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ version: 18 });
    await network.watch([target.pid, '--inspect', '--no-io']);
    const { wrapped, subscribed } = await ask(target, 'state');
    assert.deepEqual([wrapped, subscribed], [0, []]);
  });
});

describe('workers', { concurrency: 2 }, () => {
  for (const version of [18, 26]) {
    test(`Node ${version}: one is listed, watched, and free to end`, async (t) => {
      const network = await newNetwork(t);
      const target = await network.start({ version, args: ['threads'] });
      const targets = await network.loopscope([target.pid, '--list-targets', '--json']).report();
      assert.deepEqual(
        targets.map(({ index, type }) => `${index} ${type}`),
        ['0 node', '1 worker', '2 worker'],
      );
      const beyond = await network.loopscope([target.pid, '--target', 3]).wait();
      assert.equal(beyond.status, 1);
      assert.match(beyond.stderr, /no target 3, only 0 to 2/);

      const beside = await network.watch([target.pid, '--target', 1]);
      const span = await ask(target, 'worker');
      assert.equal(joined(await finish(beside), span).stall.role, 'worker');

      const alone = await network.watch([target.pid, '--target', 1, '--engine', 'cdp']);
      await ask(target, 'end-worker');
      const report = await alone.report();
      assert.equal(report.loops[0].role, 'worker');
      assert.match(report.warnings.join('\n'), /worker thread \d+ has ended/);
      assert.ok(!network.ports().includes(9229));
    });
  }
});

describe('bad input', { concurrency: 6 }, () => {
  const complaints = {
    silent: /did not answer within 5 s/,
    'endless-chatter': /did not answer Runtime.evaluate within 5 s; it keeps sending other messages/,
    'half-message': /did not answer Runtime.evaluate within 5 s; it may be no inspector/,
    'hangs-up': /hung up before it had answered/,
    'not-http': /is not HTTP/,
    'not-found': /HTTP status 404/,
    'web-page': /lists no target/,
    'endless-page': /over 1 MiB/,
    'no-upgrade': /answered \/id with HTTP status 200/,
    'not-frames': /not a WebSocket frame/,
    'not-json': /not a JSON object/,
    'endless-message': /over 32 MiB/,
    'not-node': /not that of a Node\.js process/,
  };

  async function assertFails(loopscope, complaint) {
    const { status, stdout, stderr } = await loopscope.wait();
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, /^loopscope: [^\n]*\n$/);
    assert.match(stderr, complaint);
  }

  for (const [manner, complaint] of Object.entries(complaints)) {
    test(`a peer that is ${manner}`, async (t) => {
      const network = await newNetwork(t);
      await network.start({ script: impostor, args: [manner] });
      await assertFails(network.loopscope(['--port', 9229]), complaint);
    });
  }

  for (const [version, flag] of [[18, '--inspect-brk'], [26, '--inspect-wait']]) {
    test(`a process that waits under ${flag}`, async (t) => {
      const network = await newNetwork(t);
      const target = owned(t, new Child([...network.wrapper, nodePath(version), flag, '-e', '0']));
      await target.waitForLine(/^Debugger listening/, { fd: 2 });
      await assertFails(network.loopscope(['--port', 9229]), /waits for a debugger/);
    });
  }

  test('wrong flags, ports and files', async (t) => {
    const network = await newNetwork(t);
    const other = await network.start({ flags: ['--inspect=9300'] });
    const target = await network.start();
    const dir = scratchDir(t);
    const link = path.join(dir, 'link');
    fs.symlinkSync('elsewhere', link);
    const mistakes = [
      [['--port', 9229], /Connection refused; start Node with --inspect/],
      [['--port', 65536], /--port cannot be '65536'/],
      [['--port', 9300, '--engine', 'ebpf'], /needs a pid/],
      [[target.pid, '--port', 9300, '--engine', 'cdp'], RegExp(`that of process ${other.pid},`)],
      [[target.pid, other.pid, '--list-targets'], /give only one pid/],
      [[target.pid, '--heap-snapshot', dir], /--heap-snapshot cannot write .* directory/],
      [[target.pid, '--heap-snapshot', link], /--heap-snapshot cannot write .* symbolic link/],
    ];
    for (const [args, complaint] of mistakes) await assertFails(network.loopscope(args), complaint);
    assert.equal(target.stderr, '');
  });

  test('Ctrl-C gives up a snapshot into a pipe that nobody reads', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    const pipe = path.join(scratchDir(t), 'pipe');
    execFileSync('mkfifo', [pipe]);
    const reader = fs.openSync(pipe, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    t.after(() => fs.closeSync(reader));
    const loopscope = network.loopscope([target.pid, '-jd', 0.1, '--heap-snapshot', pipe]);
    await eventually(() => assert.equal(fs.readSync(reader, Buffer.alloc(1)), 1));

    assert.equal((await loopscope.interrupt()).status, 1);
    assert.match(loopscope.stderr, /the heap snapshot was given up/);
    await eventually(() => assert.deepEqual(network.ports(), []));
  });

  test('a snapshot that does not fit is an error, after the report', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    const loopscope = network.loopscope([target.pid, '-jd', 0.1, '--heap-snapshot', '/dev/full']);
    await loopscope.report(1);
    assert.match(loopscope.stderr, /cannot write the heap snapshot: No space left/);
    await ask(target, 'state');
  });
});
