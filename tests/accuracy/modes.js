// A mode is one way to run loopscope against the incidents. modes/NAME.js exports any of:
//
//   args            added to loopscope's
//   aim             (target) => the arguments that name the target; by default its pid
//   wrapper         a command to run loopscope under
//   targetWrapper   a command to run the target under
//   targetFlags     added to Node's, such as --inspect
//   uid             runs both as this unprivileged user
//   ownNetwork      puts both into one fresh network namespace, which has only a loopback
//   toleranceMs     of a stall's start and length, unless the incident allows more
//   passPercent     the pass mark of each aspect (see judge.js); one left out is only shown
//   blindSpots      [{ incidents, aspects, why }]: what the mode cannot see by its stated limits.
//                   `incidents` lists names or causes; left out, it stands for all. A miss in those
//                   aspects is excused, but a wrong cause never is: only `unknown`, or no finding
//   besideHogs      set by --hogs: no priority, no second attempt, and other checks
//   skips           { incident: why }: those that the mode cannot even attach to
//   unavailable     why this machine cannot run it
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { cacheDir, loopscopePath, root } = require('../support');

const MODES_DIR = path.join(__dirname, 'modes');
const DEFAULTS = {
  args: [],
  aim: (target) => [target.pid],
  wrapper: [],
  targetWrapper: [],
  targetFlags: [],
  toleranceMs: 1,
  passPercent: { cause: 90, function: 90 },
  blindSpots: [],
  skips: {},
};

const modeNames = fs.readdirSync(MODES_DIR).map((file) => path.basename(file, '.js'));

function loadMode(name) {
  if (!modeNames.includes(name)) throw new Error(`"${name}" is not one of ${modeNames}`);
  return { ...DEFAULTS, name, ...require(path.join(MODES_DIR, name)) };
}

/** Runs a command in a fresh network namespace, with its loopback up. */
const IN_OWN_NETWORK = ['unshare', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

/** Runs a command as a user, who can reach the tests and the Node builds wherever they lie. */
function asUser(uid) {
  const script = path.join(__dirname, 'as-user.sh');
  const needed = [root, cacheDir, path.dirname(loopscopePath)];
  return ['unshare', '--mount', 'bash', script, uid, ...needed, '--'];
}

const userWrapper = ({ uid }) => (uid === undefined ? [] : asUser(uid));

function targetWrapper(mode) {
  return [...(mode.ownNetwork ? IN_OWN_NETWORK : []), ...userWrapper(mode), ...mode.targetWrapper];
}

function loopscopeWrapper(mode, target) {
  const network = mode.ownNetwork ? ['nsenter', `--net=/proc/${target.pid}/ns/net`] : [];
  return [...network, ...userWrapper(mode), ...mode.wrapper];
}

module.exports = { IN_OWN_NETWORK, asUser, loadMode, loopscopeWrapper, modeNames, targetWrapper };
