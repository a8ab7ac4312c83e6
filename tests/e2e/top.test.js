// `loopscope top`, in a real terminal and on a host of its own.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { describe, test } = require('node:test');

const { assertRefused, loopscopePath, runLoopscope, startLoopscope, startTarget, unlessGone } = require('../support');
const { after, owned } = require('../support/deployed');
const { openTerminal, until } = require('../support/terminal');

const program = require.resolve('./programs/two-workers');
// Far above what other load makes of an idle loop's turn, and below the program's stall.
const TOP = '"$LOOPSCOPE" top -t 900ms';
const HOSTILE_NAME = String.raw`\\x1b\]2;owned\\x07注文`;

async function startHost(t, size) {
  const terminal = await openTerminal(t, { ...size, env: { LOOPSCOPE: loopscopePath } });
  const start = async (options) => owned(t, await startTarget(program, { wrapper: terminal.enter, ...options }));
  return { terminal, start };
}

const row = (id, rest = '') => new RegExp(`^ *${id} .*${rest}`, 'm');
const stateOf = (pid) => fs.readFileSync(`/proc/${pid}/stat`, 'latin1').match(/\) (.)/)[1];
const modesOf = async (terminal) => execFileSync('stty', ['-g', '-F', await terminal.ask('pane_tty')], { encoding: 'utf8' });

/** Waits for the shell's own screen, cursor, keys and modes. */
function restored(terminal, modes) {
  const look = async () => `${await terminal.ask('alternate_on}#{cursor_flag}#{keypad_cursor_flag')} ${await modesOf(terminal)}`;
  return until(look, (seen) => seen === `010 ${modes}`);
}

describe('top', { concurrency: true }, () => {
  test('shows processes as they come and go, the blocked worker, and findings on Enter', async (t) => {
    const { terminal, start } = await startHost(t, { width: 150, height: 30 });
    const modes = await modesOf(terminal);
    await terminal.run(`${TOP}; echo status $?`);
    await terminal.shows(/No Node.js process was found/);

    const [calm, busy] = [await start(), await start({ version: 22 })];
    const { pid, blocked, idle } = busy.ready;
    await terminal.shows(row(calm.ready.pid, 'HEALTHY .*MiB'), row(idle, 'worker'), row(blocked, 'worker'));
    await busy.run();
    const stuck = /STUCK NOW +100% .* now, for [\d.]+ s: lock-wait in awaitLock \(two-workers.js:13\)/;
    const wide = await terminal.shows(
      row(blocked, stuck.source),
      row(pid, `BLOCKED .* 1 .* s, \\d+ s ago: lock-wait in ${HOSTILE_NAME}`),
      /2 processes: 1 blocked, 1 healthy/,
    );
    assert.doesNotMatch(wide.match(row(idle))[0], /STUCK|BLOCKED|HEALTHY/);
    assert.ok(wide.search(row(pid)) < wide.search(row(calm.ready.pid)), 'the worst comes first');
    assert.notEqual(await terminal.ask('pane_title'), 'owned');

    await terminal.press('Enter');
    await terminal.shows(new RegExp(`pid ${pid}\\b`), /^BLOCKED {2}1 stall/m, /Code +Atomics.wait/, /Fix /);
    await terminal.press('End');
    await terminal.shows(/Hottest functions.*\n.* awaitLock /);
    await terminal.press('Escape');
    await terminal.shows(/Enter open/);
    await terminal.press('Down', 'Enter');
    await terminal.shows(new RegExp(`pid ${calm.ready.pid}\\b`), /^HEALTHY/m);
    await terminal.press('Left', 'Home');

    await terminal.resize(34, 9);
    const narrow = await terminal.shows(row(blocked, 'STUCK NOW'), /^ {3}now, for .*…$/m, /more below/);
    assert.doesNotMatch(narrow, /RSS/);
    await terminal.press('End');
    await terminal.shows(row(calm.ready.pid, 'HEALTHY'));
    await terminal.resize(2, 1);
    await terminal.press('Enter', 'NPage', 'Left');
    await terminal.resize(80, 24);
    await terminal.shows(/PID +NAME +STATE +BUSY +CPU +STALLS +HEAP +TREND +RSS$/m, /^ {3}now, for .*awaitLock/m);

    // As a Node process that was started from this terminal does when it ends.
    const ownModes = await modesOf(terminal);
    execFileSync('stty', ['-F', await terminal.ask('pane_tty'), modes.trim()]);
    await until(() => modesOf(terminal), (seen) => seen === ownModes);

    process.kill(calm.pid, 'SIGABRT');
    await terminal.shows(row(calm.ready.pid, 'CRASHED'), /was killed by SIGABRT/);
    await terminal.press('q');
    await terminal.shows(/^status 0$/m);
    await restored(terminal, modes);
  });

  test('gives the terminal back on suspend and on every exit, also with no terminfo or locale', async (t) => {
    const { terminal, start } = await startHost(t);
    const modes = await modesOf(terminal);
    const target = await start();
    const shown = () => terminal.shows(row(target.ready.pid, 'MiB'), /` worker/, /q quit/);
    const hide = 'for dir in /etc/terminfo /usr/lib/terminfo /usr/share/terminfo /usr/lib/locale; do mount -t tmpfs none $dir; done';
    execFileSync(terminal.enter[0], [...terminal.enter.slice(1), ...after(hide), 'true']);

    await terminal.run(`${TOP} ${target.ready.pid}`);
    await shown();
    const [top] = terminal.pidsOf('loopscope');
    await terminal.press('C-z');
    await terminal.shows(/Stopped/);
    await restored(terminal, modes);
    assert.equal(stateOf(top), 'T');
    await terminal.run('bg; echo behind $?');
    await terminal.shows(/^behind 0$/m);
    await terminal.run('fg');
    await shown();
    await terminal.press('C-c');
    await until(() => terminal.pidsOf('loopscope'), (pids) => !pids.length);
    await restored(terminal, modes);

    await terminal.run(`${TOP} --engine ptrace`);
    await shown();
    process.kill(terminal.pidsOf('loopscope')[0], 'SIGKILL');
    await restored(terminal, modes);

    await terminal.run(`${TOP} ${target.ready.pid}; echo status $?`);
    await shown();
    process.kill(target.pid, 'SIGABRT');
    await terminal.shows(/^CRASHED {2}Process \d+ was killed by SIGABRT/m, /^status 2$/m);
    await restored(terminal, modes);
  });

  test('a terminal that takes no output holds up neither the capture nor the exit', async (t) => {
    const { terminal, start } = await startHost(t);
    const modes = await modesOf(terminal);
    await terminal.run(`${TOP}; echo $? >status`);
    await terminal.shows(/No Node.js process was found/);
    const [top] = terminal.pidsOf('loopscope');
    const callOf = (tid) => unlessGone(() => fs.readFileSync(`/proc/${top}/task/${tid}/syscall`, 'latin1'));
    const calls = () => fs.readdirSync(`/proc/${top}/task`).map(callOf);
    const freeze = async () => {
      await terminal.press('C-s');
      // A thread waits in a call on descriptor 1.
      await until(calls, (lines) => lines.some((line) => /^\d+ 0x1 /.test(line)));
    };

    await freeze();
    const target = await start();
    const descriptors = () => execFileSync('sh', ['-c', `ls -l /proc/${top}/fd 2>/dev/null; true`], { encoding: 'utf8' });
    await until(descriptors, (list) => list.includes(`/proc/${target.ready.pid}/task/${target.ready.blocked}`));
    await target.run();
    await terminal.press('C-q');
    await terminal.shows(row(target.ready.pid, 'BLOCKED'), /lock-wait in \\x1b/);

    await freeze();
    process.kill(top, 'SIGTERM');
    const status = () => fs.existsSync(`${terminal.dir}/status`) && fs.readFileSync(`${terminal.dir}/status`, 'utf8');
    assert.equal(await until(status, Boolean), '0\n');
    await terminal.press('C-q');
    await restored(terminal, modes);
  });

  test('one screen, as text and as JSON, never calls healthy what it cannot watch', async (t) => {
    const { terminal, start } = await startHost(t);
    const target = await start();
    const { pid, blocked, idle } = target.ready;
    await target.run();
    const wrapper = terminal.enter;
    const powerless = [...wrapper, 'setpriv', '--bounding-set=-all', '--inh-caps=-all'];
    const args = ['top', '-t', '900ms', '-d', '1 sec'];
    const [text, json, refusedText, refused] = await Promise.all([
      runLoopscope([...args, '--once', pid], { wrapper }),
      startLoopscope([...args, '--json'], { wrapper }).report(),
      runLoopscope([...args, pid], { wrapper: powerless }),
      startLoopscope([...args, '--json'], { wrapper: powerless }).report(),
      assertRefused(['top', 1], /process 1 is loopscope itself/, {
        wrapper: ['unshare', '--pid', '--fork', '--mount-proc'],
      }),
      assertRefused(['top', '--engine', 'cdp'], /cannot use the cdp engine/, { wrapper }),
    ]);

    assert.equal(text.status, 0, text.stderr);
    assert.match(text.stdout, row(pid, 'WORKERS ONLY'));
    assert.match(text.stdout, row(blocked, 'STUCK NOW .* now, for at least .* in awaitLock'));
    assert.ok(!text.stdout.includes('\x1b'));

    const [{ loops, ...found }, ...others] = json.processes;
    assert.deepEqual([found.pid, found.state, found.watched, others], [pid, 'workers-only', true, []]);
    assert.deepEqual(loops.map((loop) => loop.tid), [pid, blocked, idle], 'the blocked worker comes first');
    const { latestStall, utilization, stallCount } = loops.find((loop) => loop.tid === blocked);
    assert.deepEqual([latestStall.ongoing, latestStall.culprit.functionName, stallCount], [true, 'awaitLock', 1]);
    assert.ok(utilization > 0.8, `${utilization}`);
    assert.equal(loops.find((loop) => loop.tid === idle).latestStall, null);
    assert.ok(loops[0].heap.usedBytes > 1e6 && loops[0].cpuPercent !== null, JSON.stringify(loops[0]));
    assert.equal(found.blockingPatterns[0].tid, blocked);

    assert.match(refusedText.stdout, row(pid, 'NOT WATCHED .*no permission'));
    assert.doesNotMatch(refusedText.stdout, /healthy/i);
    // The other runs of loopscope are there too: without the right to look, any of them may be Node.
    const unwatched = refused.processes.find((process) => process.pid === pid);
    assert.deepEqual([unwatched.watched, unwatched.state, unwatched.loops], [false, 'no-data', []]);

    const documented = fs.readFileSync(`${__dirname}/../../docs/reference/json-commands.md`, 'utf8');
    for (const key of [json, found, loops[0], loops[0].heap, latestStall].flatMap(Object.keys)) {
      if (key !== 'schema') assert.match(documented.split('## `top`')[1], new RegExp(`[\`.]${key}[\`[]`));
    }
  });
});
