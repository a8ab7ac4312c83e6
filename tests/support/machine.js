// A host of the test's own, with the real systemd as its pid 1. It has its own processes, network
// and cgroup tree, sees this machine's files through an overlay, and cannot write its settings.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { Cgroup } = require('./cgroup');
const { Child, processTree } = require('./child');
const { after, favoured } = require('./deployed');
const { root } = require('./loopscope');

const BOOT = path.join(__dirname, 'boot-machine.sh');
const NAMESPACES = ['--mount', '--pid', '--net', '--ipc', '--uts', '--cgroup'];

class Machine {
  #group = new Cgroup('freezer', { v2: true });
  #dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-machine-'));
  #boot;
  #pid;

  /** `shared` are folders that it sees as they are, also if another file system has them. */
  async boot(shared = []) {
    fs.mkdirSync(`${this.#group.dir}/shell`);
    this.#boot = new Child([
      ...favoured,
      ...after(`echo $$ >${this.#group.dir}/cgroup.procs`),
      ...['unshare', ...NAMESPACES, '--fork', '--kill-child', BOOT, this.#dir, root, ...shared],
    ]);
    await this.#boot.waitForLine(/^booting$/);
    this.#pid = processTree(this.#boot.process.pid)[1];
    await this.succeed('until [ "$(systemctl is-system-running 2>&1)" = running ]; do sleep 0.05; done');
    return this;
  }

  /** Where this process finds a file of the machine. */
  path(inside) {
    return `/proc/${this.#pid}/root${inside}`;
  }

  /** Starts shell lines in it, as root. */
  start(lines) {
    const env = { PATH: '/usr/local/bin:/usr/bin:/usr/sbin', HOME: '/root', TMPDIR: undefined, NO_COLOR: '1' };
    return new Child(
      [
        ...favoured,
        ...after(`echo $$ >${this.#group.dir}/shell/cgroup.procs`),
        ...['nsenter', `--target=${this.#pid}`, ...NAMESPACES, 'bash', '-ec', lines],
      ],
      { env },
    );
  }

  /** Gives the standard output of lines that must succeed. */
  async succeed(lines) {
    const child = this.start(lines);
    const { status, stdout } = await child.wait();
    if (status !== 0) throw child.failure(`ended with status ${status}\n${stdout}`);
    return stdout;
  }

  /** The kernel ends all its processes with pid 1. */
  async stop() {
    await this.#boot?.kill();
    const below = fs.readdirSync(this.#group.dir, { recursive: true }).filter((name) => name.endsWith('/cgroup.procs'));
    for (const name of below.sort((a, b) => b.split('/').length - a.split('/').length)) {
      await removeCgroup(path.join(this.#group.dir, path.dirname(name)));
    }
    await this.#group.remove();
    fs.rmdirSync(this.#dir);
  }
}

/** Its last processes may still be exiting. */
async function removeCgroup(dir) {
  while (/populated 1/.test(fs.readFileSync(`${dir}/cgroup.events`, 'utf8'))) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  fs.rmdirSync(dir);
}

module.exports = { Machine };
