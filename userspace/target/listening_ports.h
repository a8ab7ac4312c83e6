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

#define TCP_END_SZ 56

/* Each as "10.0.0.7:5432", or "*:3000" for every address; empty if it was not found. */
struct tcp_ends {
	uint64_t inode;
	char local[TCP_END_SZ], peer[TCP_END_SZ];
};

/* 0 if it is unknown. */
uint64_t socket_inode(const struct node_process *node, int fd);
/* Sorts the sockets, which have their inodes, and fills in those that it finds in time. */
void tcp_ends_find(const struct node_process *node, struct tcp_ends *sockets, size_t cnt,
		   uint64_t cpu_max_ns);
/* Among sorted ones; NULL if there is none. */
struct tcp_ends *tcp_ends_of(struct tcp_ends *sockets, size_t cnt, uint64_t inode);
/* The other end of one connected socket. False if it is not found in time. */
bool tcp_peer_find(const struct node_process *node, int fd, char *out, size_t out_sz);
