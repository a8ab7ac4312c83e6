// A real terminal with an interactive shell in it: tmux, in a pid namespace of its own.
'use strict';

const { execFile } = require('node:child_process');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');

const { Child, processTree, unlessGone } = require('./child');
const { owned, scratchDir } = require('./deployed');

const PATIENCE_MS = 60_000;
const LOOK_MS = 50;

/** Waits until `look` gives something that `wanted` accepts. */
async function until(look, wanted) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(LOOK_MS)) {
    const seen = await look();
    if (wanted(seen)) return seen;
    if (Date.now() > deadline) throw new Error(`never saw ${wanted}, but:\n${seen}`);
  }
}

class Terminal {
  constructor(dir, server) {
    this.dir = dir;
    this.server = server;
    /** A wrapper that runs a program on the terminal's "host". */
    this.enter = ['nsenter', `--target=${server}`, '--pid', '--mount', `--wd=${dir}`];
  }

  async tmux(...args) {
    const argv = ['-u', '-S', `${this.dir}/tmux`, ...args.map(String)];
    return (await promisify(execFile)('tmux', argv)).stdout.trimEnd();
  }

  /** Keys by tmux's names, or text. */
  press(...keys) {
    return this.tmux('send-keys', ...keys);
  }

  run(line) {
    return this.press(line, 'Enter');
  }

  resize(width, height) {
    return this.tmux('resize-window', '-x', width, '-y', height);
  }

  /** One of tmux's variables, such as alternate_on. */
  ask(name) {
    return this.tmux('display-message', '-p', `#{${name}}`);
  }

  /** Waits until the screen matches every pattern, and gives it. */
  shows(...patterns) {
    const wanted = (screen) => patterns.every((pattern) => pattern.test(screen));
    wanted.toString = () => patterns.join(' and ');
    return until(() => this.tmux('capture-pane', '-p'), wanted);
  }

  /** The pids, as we see them, of the processes there with this name; parents first. */
  pidsOf(name) {
    const statOf = (pid) => unlessGone(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
    const named = (pid) => statOf(pid)?.match(/\((.*)\) [^Z]/)?.[1] === name;
    return processTree(this.server).filter(named);
  }
}

/** The shell is dash, which unlike bash mends no modes that a program leaves behind. */
async function openTerminal(t, { width = 80, height = 24, env } = {}) {
  const dir = scratchDir(t);
  const server = ['tmux', '-u', '-D', '-f', '/dev/null', '-S', `${dir}/tmux`];
  const holder = new Child(['unshare', '--pid', '--kill-child', '--mount-proc', ...server], {
    cwd: dir,
    env: { ...env, PS1: '$ ', TMUX: undefined, NO_COLOR: undefined },
  });
  owned(t, holder);
  await until(() => fs.existsSync(`${dir}/tmux`), Boolean);
  const terminal = new Terminal(dir, processTree(holder.process.pid)[1]);
  await terminal.tmux('new-session', '-d', '-c', dir, '-x', width, '-y', height, 'dash', '-i');
  await terminal.shows(/^\$/);
  return terminal;
}

module.exports = { openTerminal, until };
