/* Finds the port of a process's inspector from /proc alone: no connection is made to try one. */
#pragma once

#include <netinet/in.h>

#include "userspace/target/inspector_flags.h"
#include "userspace/target/node_process.h"

/* A TCP socket that listens in the process's network namespace. */
struct listening_port {
	char host[INET6_ADDRSTRLEN]; /* to connect to: loopback, if it listens on every address */
	uint16_t port;
	bool on_every_address;
	uint64_t inode;
};

/* From a line of /proc/net/tcp or tcp6. False unless it describes a socket that listens. */
bool listening_port_parse(const char *line, struct listening_port *out);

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

/* Its network namespace, which the caller closes; -1 if that is loopscope's own, or hidden. */
int inspector_port_namespace(const struct node_process *node);
