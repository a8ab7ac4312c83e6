// Wrappers that run loopscope with fewer rights.
'use strict';

const NOBODY = '--reuid=65534 --regid=65534 --clear-groups';

/** Runs the binary by descriptor, since that user may not be able to reach the checkout. */
const asNobody = ['sh', '-c', `exec 3<"$0"; exec setpriv ${NOBODY} /proc/self/fd/3 "$@"`];

const withPtraceOnly = ['setpriv', '--bounding-set=-all,+sys_ptrace'];

module.exports = { asNobody, withPtraceOnly };
