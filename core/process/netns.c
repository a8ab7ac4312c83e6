#include "core/process/netns.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

struct socket_request {
	int netns_fd, family, type, protocol;
	int result; /* the descriptor, or -errno */
};

static void *make_socket(void *context)
{
	struct socket_request *request = context;

	request->result = -1;
	if (request->netns_fd < 0 || !setns(request->netns_fd, CLONE_NEWNET))
		request->result =
			socket(request->family, request->type | SOCK_NONBLOCK | SOCK_CLOEXEC,
			       request->protocol);
	if (request->result < 0)
		request->result = -errno;
	return NULL;
}

/* A socket stays in the namespace where it was made, so only a short-lived thread goes there. */
int netns_socket(int netns_fd, int family, int type, int protocol)
{
	struct socket_request request = { netns_fd, family, type, protocol, -EAGAIN };
	pthread_t visitor;

	if (netns_fd < 0)
		make_socket(&request);
	else if (!pthread_create(&visitor, NULL, make_socket, &request))
		pthread_join(visitor, NULL);
	return request.result;
}
