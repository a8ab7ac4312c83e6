/*
 * The application's own ports must get no request from us. The inspector's is told from them by who
 * polls it: the inspector has a thread and an epoll of its own, which is no JavaScript loop's.
 */
#include "userspace/target/inspector_port.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/target/node_loop.h"

#define TCP_STATE_LISTEN "0A"
#define HEX_DIGITS_PER_WORD 8
#define LINE_SZ 256

typedef ARRAY_OF(struct listening_port) listening_ports;

/* The kernel prints an address as 32-bit words, each in the host's byte order. */
static bool parse_address(const char *hex, struct listening_port *out)
{
	uint32_t words[4] = { 0 }, any = 0;
	size_t cnt = strlen(hex) / HEX_DIGITS_PER_WORD;

	if (cnt != 1 && cnt != ARRAY_SIZE(words))
		return false;
	for (size_t i = 0; i < cnt; i++) {
		char word[HEX_DIGITS_PER_WORD + 1] = "";

		memcpy(word, hex + i * HEX_DIGITS_PER_WORD, HEX_DIGITS_PER_WORD);
		words[i] = (uint32_t)strtoul(word, NULL, 16);
		any |= words[i];
	}
	out->on_every_address = !any;
	if (any)
		return inet_ntop(cnt == 1 ? AF_INET : AF_INET6, words, out->host,
				 sizeof(out->host));
	snprintf(out->host, sizeof(out->host), "%s", cnt == 1 ? "127.0.0.1" : "::1");
	return true;
}

bool listening_port_parse(const char *line, struct listening_port *out)
{
	char address[33], port[5], state[3], inode[21];

	if (sscanf(line, " %*s %32[0-9A-F]:%4[0-9A-F] %*s %2s %*s %*s %*s %*s %*s %20[0-9]",
		   address, port, state, inode) != 4 ||
	    !text_equals(state, TCP_STATE_LISTEN))
		return false;
	out->port = (uint16_t)strtoul(port, NULL, 16);
	out->inode = strtoull(inode, NULL, 10);
	return parse_address(address, out);
}

static FILE *open_proc_file(const struct node_process *node, const char *path)
{
	int fd = openat(process_proc_fd(node->process), path, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		file_close(fd);
	return file;
}

/* On `port`, or on any if that is 0. They head each table, so a busy host's rest is not read. */
static listening_ports list_ports(const struct node_process *node, uint16_t port)
{
	static const char *const tables[] = { "net/tcp", "net/tcp6" };
	listening_ports ports = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		FILE *table = open_proc_file(node, tables[i]);
		struct listening_port found;
		char line[LINE_SZ];

		if (!table)
			continue;
		if (fgets(line, sizeof(line), table))
			while (fgets(line, sizeof(line), table) &&
			       listening_port_parse(line, &found))
				if (!port || found.port == port)
					*array_push(&ports) = found;
		fclose(table);
	}
	return ports;
}

static bool epoll_watches_one_of(const struct node_process *node, int epoll_fd,
				 const listening_ports *ports, struct listening_port *out)
{
	char line[LINE_SZ];
	bool found = false;

	snprintf(line, sizeof(line), "fdinfo/%d", epoll_fd);

	FILE *watches = open_proc_file(node, line);

	while (watches && !found && fgets(line, sizeof(line), watches)) {
		const char *inode = text_starts_with(line, "tfd:") ? strstr(line, " ino:") : NULL;

		array_for_each(port, ports) {
			if (inode && port->inode == strtoull(inode + strlen(" ino:"), NULL, 16)) {
				*out = *port;
				found = true;
			}
		}
	}
	if (watches)
		fclose(watches);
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

	listening_ports ports = list_ports(node, port);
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

	listening_ports ports = list_ports(node, flags->port);

	array_for_each(port, &ports)
		taken |= wants_every_address || port->on_every_address ||
			 text_equals(port->host, flags->host);
	array_free(&ports);
	return taken;
}

int inspector_port_namespace(const struct node_process *node)
{
	if (!process_has_own(node->process, "ns/net"))
		return -1;
	return openat(process_proc_fd(node->process), "ns/net", O_RDONLY | O_CLOEXEC);
}
