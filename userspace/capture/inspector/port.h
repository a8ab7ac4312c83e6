/* Finds the port of a process's inspector from /proc alone: no connection is made to try one. */
#pragma once

#include "cdp/socket.h"
#include "userspace/target/inspector_flags.h"
#include "userspace/target/listening_ports.h"

/*
 * The socket on which the process's own inspector listens. Fails with -ENOENT if that is closed,
 * and otherwise without the right to look.
 */
int inspector_port_find(const struct node_process *node, const struct inspector_flags *flags,
			struct listening_port *out);
/* Whether the process itself listens on this port, for whatever purpose. */
bool inspector_port_is_own(const struct node_process *node, uint16_t port,
			   struct listening_port *out);
/* Whether some socket holds the address that its inspector would open. */
bool inspector_port_is_taken(const struct node_process *node, const struct inspector_flags *flags);

/* As inspector_port_find(), with the process's own flags and a message for a failure. */
int inspector_port_get(const struct node_process *node, struct listening_port *out, struct diag *d);
/* The caller closes the result's namespace, which is -1 if it is loopscope's own, or hidden. */
struct cdp_address inspector_port_address(const struct node_process *node,
					  const struct listening_port *port);
