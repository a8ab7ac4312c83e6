#include "userspace/target/unix_sockets.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/file.h"
#include "core/mask/mask.h"
#include "userspace/target/listening_ports.h"

#define REPLY_SZ 512

struct unix_socket {
	char path[sizeof(struct sockaddr_un)];
	uint32_t peer_inode; /* 0 until the server has accepted it */
};

/* All zeroes if there is none. The kernel has answered when send() returns. */
static struct unix_socket look_up(int diag_fd, uint32_t inode)
{
	const struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		      { AF_UNIX, .udiag_ino = inode,
			.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
			.udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		struct rtattr attributes[REPLY_SZ / sizeof(struct rtattr)];
	} reply;
	struct unix_socket found = { 0 };

	if (!inode || send(diag_fd, &request, sizeof(request), 0) < 0)
		return found;

	ssize_t left_sz = recv(diag_fd, &reply, sizeof(reply), 0) -
			  (ssize_t)offsetof(__typeof__(reply), attributes);

	if (left_sz < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return found;
	for (struct rtattr *one = reply.attributes; RTA_OK(one, left_sz);
	     one = RTA_NEXT(one, left_sz)) {
		size_t sz = RTA_PAYLOAD(one);

		if (one->rta_type == UNIX_DIAG_PEER && sz == sizeof(found.peer_inode))
			memcpy(&found.peer_inode, RTA_DATA(one), sz);
		if (one->rta_type == UNIX_DIAG_NAME && sz && sz < sizeof(found.path)) {
			memcpy(found.path, RTA_DATA(one), sz);
			if (!found.path[0])
				found.path[0] = '@';
		}
	}
	return found;
}

void unix_socket_path(const struct node_process *node, int fd, char *out, size_t out_sz)
{
	uint32_t inode = (uint32_t)socket_inode(node, fd);
	int diag_fd = inode ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				     NETLINK_SOCK_DIAG)
			    : -1;

	out[0] = '\0';
	if (diag_fd < 0)
		return;

	struct unix_socket found = look_up(diag_fd, inode);

	if (!found.path[0])
		found = look_up(diag_fd, found.peer_inode);
	file_close(diag_fd);
	mask_copy(MASK_DATA, out, out_sz, found.path);
}
