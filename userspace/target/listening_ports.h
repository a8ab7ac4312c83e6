/* The TCP sockets of a process's network namespace, from /proc alone. */
#pragma once

#include <netinet/in.h>

#include "userspace/target/node_process.h"

struct listening_port {
	char host[INET6_ADDRSTRLEN]; /* to connect to: loopback, if it listens on every address */
	uint16_t port;
	bool on_every_address;
	uint64_t inode;
};

typedef ARRAY_OF(struct listening_port) listening_ports;

/* On `port`, or on any if that is 0. The caller frees the result, as for the next. */
listening_ports listening_ports_list(const struct node_process *node, uint16_t port);
/* Those among `ports` that this epoll descriptor of the process watches. */
listening_ports listening_ports_polled(const struct node_process *node, int epoll_fd,
				       const listening_ports *ports);

/* The other end of a connected socket, as "10.0.0.7:5432". False if it is not found in time. */
bool tcp_peer_find(const struct node_process *node, uint64_t inode, char *out, size_t out_sz);
