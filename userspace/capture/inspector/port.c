/*
 * The application's own ports must get no request from us. The inspector's is told from them by who
 * polls it: the inspector has a thread and an epoll of its own, which is no JavaScript loop's.
 */
#include "userspace/capture/inspector/port.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/target/node_loop.h"

static bool epoll_watches_one_of(const struct node_process *node, int epoll_fd,
				 const listening_ports *ports, struct listening_port *out)
{
	listening_ports polled = listening_ports_polled(node, epoll_fd, ports);
	bool found = polled.cnt;

	if (found)
		*out = polled.items[0];
	array_free(&polled);
	return found;
}

static bool belongs_to_worker(const struct node_process *node, int epoll_fd)
{
	pid_list tids = { 0 };
	struct node_loop loop;
	bool found = false;

	process_threads(node->process, &tids);
	array_for_each(tid, &tids)
		found = found || (node_loop_find(node, *tid, &loop) && loop.poll_fd == epoll_fd);
	array_free(&tids);
	return found;
}

/* With `main_loop`, the ports that JavaScript polls are passed over. */
static int find_polled(const struct node_process *node, uint16_t port,
		       const struct node_loop *main_loop, struct listening_port *out)
{
	int dir_fd =
		openat(process_proc_fd(node->process), "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *descriptors = dir_fd < 0 ? NULL : fdopendir(dir_fd);

	if (!descriptors) {
		file_close(dir_fd);
		return errno == EACCES ? -EACCES : -ENOENT;
	}

	listening_ports ports = listening_ports_list(node, port);
	bool found = false;

	for (struct dirent *entry; ports.cnt && !found && (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		char link[32] = "";

		found = readlinkat(dir_fd, entry->d_name, link, sizeof(link) - 1) > 0 &&
			text_equals(link, "anon_inode:[eventpoll]") &&
			!(main_loop && fd == main_loop->poll_fd) &&
			epoll_watches_one_of(node, fd, &ports, out) &&
			!(main_loop && belongs_to_worker(node, fd));
	}
	closedir(descriptors);
	array_free(&ports);
	return found ? 0 : -ENOENT;
}

int inspector_port_find(const struct node_process *node, const struct inspector_flags *flags,
			struct listening_port *out)
{
	struct node_loop main_loop;

	if (node_loop_find(node, process_pid(node->process), &main_loop))
		return find_polled(node, 0, &main_loop, out);
	/* Its memory is closed to us, as under Yama, so only the port of its flags can be meant. */
	return flags->port ? find_polled(node, flags->port, NULL, out) : -EACCES;
}

bool inspector_port_is_own(const struct node_process *node, uint16_t port,
			   struct listening_port *out)
{
	return !find_polled(node, port, NULL, out);
}

bool inspector_port_is_taken(const struct node_process *node, const struct inspector_flags *flags)
{
	bool wants_every_address =
		text_equals(flags->host, "0.0.0.0") || text_equals(flags->host, "::");
	bool taken = false;

	if (!flags->port)
		return false;

	listening_ports ports = listening_ports_list(node, flags->port);

	array_for_each(port, &ports)
		taken |= wants_every_address || port->on_every_address ||
			 text_equals(port->host, flags->host);
	array_free(&ports);
	return taken;
}

int inspector_port_get(const struct node_process *node, struct listening_port *out, struct diag *d)
{
	pid_t pid = process_pid(node->process);
	struct inspector_flags flags;

	inspector_flags_read(node->process, &flags);

	int err = inspector_port_find(node, &flags, out);

	if (err == -ENOENT)
		return diag_fail(d, err, "the inspector of process %d is not open", pid);
	if (err)
		return diag_fail(d, err,
				 "no permission to find the inspector's port in process %d; run "
				 "loopscope as root (sudo), or give --port",
				 pid);
	return 0;
}

struct cdp_address inspector_port_address(const struct node_process *node,
					  const struct listening_port *port)
{
	struct cdp_address address = { .port = port->port, .netns_fd = -1 };

	if (process_has_own(node->process, "ns/net"))
		address.netns_fd =
			openat(process_proc_fd(node->process), "ns/net", O_RDONLY | O_CLOEXEC);
	memcpy(address.host, port->host, sizeof(port->host));
	return address;
}
