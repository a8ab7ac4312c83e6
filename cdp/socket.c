#include "cdp/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "cdp/session.h"
#include "core/file.h"
#include "core/memory.h"

#define FIRST_PAUSE_MS 20

static void join_host_and_port(const char *host, uint16_t port, char out[CDP_LABEL_SZ])
{
	snprintf(out, CDP_LABEL_SZ, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

const char *cdp_address_label(const struct cdp_address *address, char out[CDP_LABEL_SZ])
{
	join_host_and_port(address->host, address->port, out);
	return out;
}

struct socket_request {
	const struct addrinfo *peer;
	int netns_fd;
	int result; /* the descriptor, or -errno */
};

static void *make_socket(void *context)
{
	struct socket_request *request = context;

	request->result = -1;
	if (request->netns_fd < 0 || !setns(request->netns_fd, CLONE_NEWNET))
		request->result =
			socket(request->peer->ai_family,
			       request->peer->ai_socktype | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (request->result < 0)
		request->result = -errno;
	return NULL;
}

/* A socket stays in the namespace where it was made, so only a short-lived thread goes there. */
static int socket_in_namespace(const struct addrinfo *peer, int netns_fd)
{
	struct socket_request request = { peer, netns_fd, -EAGAIN };
	pthread_t visitor;

	if (netns_fd < 0)
		make_socket(&request);
	else if (!pthread_create(&visitor, NULL, make_socket, &request))
		pthread_join(visitor, NULL);
	return request.result;
}

/* Returns the descriptor, or -errno. */
static int connect_to(const struct addrinfo *peer, int netns_fd)
{
	int fd = socket_in_namespace(peer, netns_fd), failure;
	socklen_t sz = sizeof(failure);

	if (fd < 0)
		return fd;
	failure = connect(fd, peer->ai_addr, peer->ai_addrlen) ? errno : 0;
	if (failure == EINPROGRESS) {
		failure = ETIMEDOUT;
		if (file_await(fd, POLLOUT, clock_now_ns() + CDP_TIMEOUT_NS))
			getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &sz);
	}
	if (!failure)
		return fd;
	file_close(fd);
	return -failure;
}

static int explain(const struct cdp_address *address, int err, struct diag *d)
{
	char label[CDP_LABEL_SZ];
	const char *remedy = "check --host and --port, and the way there";

	if (err == -ECONNREFUSED)
		remedy = "start Node with --inspect, or give its pid instead of --port";
	else if (address->netns_fd >= 0 && err == -EPERM)
		remedy = "it is in another network namespace, so run loopscope as root (sudo)";
	else if (err == -ENETUNREACH && address->netns_fd >= 0)
		remedy = "bring up the loopback interface in its network namespace";
	return diag_fail(d, err, "cannot connect to the inspector at %s: %s; %s",
			 cdp_address_label(address, label), strerror(-err), remedy);
}

/* Tries each address of the host in turn. */
static int dial(const struct cdp_address *address, int type, struct cdp_socket *out, struct diag *d)
{
	struct addrinfo hints = { .ai_socktype = type }, *peers;
	char port[8], digits[INET6_ADDRSTRLEN] = "localhost";

	out->fd = -EHOSTUNREACH;
	snprintf(port, sizeof(port), "%u", address->port);

	int failure = getaddrinfo(address->host, port, &hints, &peers);

	if (failure)
		return diag_fail(d, -EHOSTUNREACH, "cannot find the host '%.60s': %s; check --host",
				 address->host, gai_strerror(failure));
	for (const struct addrinfo *peer = peers; peer && out->fd < 0; peer = peer->ai_next) {
		out->fd = connect_to(peer, address->netns_fd);
		getnameinfo(peer->ai_addr, peer->ai_addrlen, digits, sizeof(digits), NULL, 0,
			    NI_NUMERICHOST);
	}
	freeaddrinfo(peers);
	digits[strcspn(digits, "%")] = '\0';
	join_host_and_port(digits, address->port, out->authority);
	cdp_address_label(address, out->label);
	return out->fd < 0 ? explain(address, out->fd, d) : 0;
}

int cdp_address_check(const struct cdp_address *address, struct diag *d)
{
	struct cdp_socket datagrams;
	int err = dial(address, SOCK_DGRAM, &datagrams, d);

	file_close(datagrams.fd);
	return err;
}

int cdp_socket_open(const struct cdp_address *address, uint64_t patience_ns, struct cdp_socket *out,
		    struct diag *d)
{
	uint64_t give_up_ns = clock_now_ns() + patience_ns;
	int err = dial(address, SOCK_STREAM, out, d), on = 1;

	for (int pause_ms = FIRST_PAUSE_MS; err == -ECONNREFUSED && clock_now_ns() < give_up_ns;
	     pause_ms *= 2) {
		poll(NULL, 0, pause_ms);
		err = dial(address, SOCK_STREAM, out, d);
	}
	if (!err)
		setsockopt(out->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	return err;
}
