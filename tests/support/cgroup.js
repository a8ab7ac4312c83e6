// Control groups that a test makes, and removes again: v1 or v2, as the machine has them.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { unlessGone } = require('./child');

const REMOVE_TRIES = 500;
const REMOVE_RETRY_MS = 10;

let made = 0;

/** Where the v1 hierarchy of a controller is mounted; with no controller, where v2 is. */
function cgroupMount(controller) {
  const mounts = fs.readFileSync('/proc/self/mounts', 'utf8').trim().split('\n');
  const matches = ([, , type, options]) =>
    controller ? type === 'cgroup' && options.split(',').includes(controller) : type === 'cgroup2';
  return mounts.map((line) => line.split(' ')).find(matches)?.[1];
}

class Cgroup {
  /** A group for 'cpu', 'memory' or 'freezer': in v1 where that has the controller, unless `v2` is asked. */
  constructor(controller, { v2 = !cgroupMount(controller), parent } = {}) {
    const mount = v2 ? cgroupMount() : cgroupMount(controller);
    if (!mount) throw new Error(`no cgroup hierarchy has the ${controller} controller`);
    if (v2 && controller !== 'freezer') {
      fs.writeFileSync(path.join(mount, 'cgroup.subtree_control'), `+${controller}`);
    }
    this.controller = controller;
    this.v2 = v2;
    this.dir = path.join(parent?.dir ?? mount, `loopscope-test-${process.pid}-${made++}`);
    fs.mkdirSync(this.dir);
  }

  #write(name, value) {
    fs.writeFileSync(path.join(this.dir, name), String(value));
  }

  add(pid) {
    this.#write('cgroup.procs', pid);
  }

  /** Lets the groups below it have quotas. */
  delegate() {
    if (this.v2) this.#write('cgroup.subtree_control', '+cpu');
  }

  setQuota(quotaMs, periodMs) {
    if (this.v2) {
      this.#write('cpu.max', `${quotaMs * 1000} ${periodMs * 1000}`);
    } else {
      this.#write('cpu.cfs_period_us', periodMs * 1000);
      this.#write('cpu.cfs_quota_us', quotaMs * 1000);
    }
  }

  /** Its claim on a busy CPU, as a multiple of the default. `nice` counts only within the group. */
  setWeight(times) {
    if (this.v2) this.#write('cpu.weight', 100 * times);
    else this.#write('cpu.shares', 1024 * times);
  }

  /** With no swap, so that the kernel has to kill. */
  setMemoryLimit(bytes) {
    this.#write(this.v2 ? 'memory.max' : 'memory.limit_in_bytes', bytes);
    unlessGone(() => this.#write(this.v2 ? 'memory.swap.max' : 'memory.swappiness', 0));
  }

  setFrozen(frozen) {
    if (this.v2) this.#write('cgroup.freeze', Number(frozen));
    else this.#write('freezer.state', frozen ? 'FROZEN' : 'THAWED');
  }

  /** Kills what was added to the group, and removes it. */
  async remove() {
    if (this.controller === 'freezer') this.setFrozen(false);
    const members = fs.readFileSync(path.join(this.dir, 'cgroup.procs'), 'utf8');
    for (const pid of members.match(/^[1-9]\d*$/gm) ?? []) {
      unlessGone(() => process.kill(Number(pid), 'SIGKILL'));
    }
    for (let tries = 1; ; tries++) {
      try {
        return fs.rmdirSync(this.dir);
      } catch (error) {
        if (error.code !== 'EBUSY' || tries === REMOVE_TRIES) throw error;
        await sleep(REMOVE_RETRY_MS);
      }
    }
  }
}

module.exports = { Cgroup, cgroupMount };
