/* TCP to an inspector, from this network namespace or from another. Every wait has a deadline. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/diag.h"

#define CDP_HOST_SZ 256
#define CDP_LABEL_SZ (CDP_HOST_SZ + 16)

struct cdp_address {
	char host[CDP_HOST_SZ]; /* a name, or an IPv4 or IPv6 address without brackets */
	uint16_t port;
	int netns_fd; /* borrowed; -1 for loopscope's own namespace */
};

/* "host:port", with brackets around an IPv6 address. Returns `out`. */
const char *cdp_address_label(const struct cdp_address *address, char out[CDP_LABEL_SZ]);
/* Sends nothing. Fails if the namespace cannot be entered, or has no route to the address. */
int cdp_address_check(const struct cdp_address *address, struct diag *d);

/* A connected, non-blocking socket. */
struct cdp_socket {
	int fd;
	char label[CDP_LABEL_SZ]; /* the address as it was given, for messages */
	char authority[CDP_LABEL_SZ]; /* in digits: Node refuses a Host header that holds a name */
};

/* A refused connection is tried again, with growing pauses, for `patience_ns`. */
int cdp_socket_open(const struct cdp_address *address, uint64_t patience_ns, struct cdp_socket *out,
		    struct diag *d);
