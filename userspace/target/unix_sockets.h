/* Names a process's Unix sockets. /proc does not link a client to its server; sock_diag does. */
#pragma once

#include "userspace/target/node_process.h"

/*
 * The masked path that the socket is bound to, or else its peer; "@name" for an abstract one.
 * Empty for a pipe, a pair of sockets, and another network namespace, which loopscope has no right
 * to enter.
 */
void unix_socket_path(const struct node_process *node, int fd, char *out, size_t out_sz);
