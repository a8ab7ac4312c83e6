#include "userspace/target/listening_ports.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define TCP_STATE_LISTEN "0A"
#define HEX_DIGITS_PER_WORD 8
#define LINE_SZ 256
/* The table of a busy host takes seconds to read. */
#define PEER_SEARCH_MAX_NS (50 * NS_PER_MS)
#define SOCKET_PREFIX "socket:["
#define MAPPED_V4_PREFIX "::ffff:"

static const char *const tables[] = { "net/tcp", "net/tcp6" };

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

/* False unless the line describes a socket that listens. */
static bool parse_line(const char *line, struct listening_port *out)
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

/* They head each table, so a busy host's rest is not read. */
listening_ports listening_ports_list(const struct node_process *node, uint16_t port)
{
	listening_ports ports = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		FILE *table = open_proc_file(node, tables[i]);
		struct listening_port found;
		char line[LINE_SZ];

		if (!table)
			continue;
		if (fgets(line, sizeof(line), table))
			while (fgets(line, sizeof(line), table) && parse_line(line, &found))
				if (!port || found.port == port)
					*array_push(&ports) = found;
		fclose(table);
	}
	return ports;
}

listening_ports listening_ports_polled(const struct node_process *node, int epoll_fd,
				       const listening_ports *ports)
{
	listening_ports polled = { 0 };
	char line[LINE_SZ];

	snprintf(line, sizeof(line), "fdinfo/%d", epoll_fd);

	FILE *watches = open_proc_file(node, line);

	while (watches && polled.cnt < ports->cnt && fgets(line, sizeof(line), watches)) {
		const char *inode = text_starts_with(line, "tfd:") ? strstr(line, " ino:") : NULL;

		array_for_each(port, ports)
			if (inode && port->inode == strtoull(inode + strlen(" ino:"), NULL, 16))
				*array_push(&polled) = *port;
	}
	if (watches)
		fclose(watches);
	return polled;
}

static bool parse_end(const char *address, const char *port, char out[TCP_END_SZ])
{
	struct listening_port end;

	if (!parse_address(address, &end))
		return false;

	const char *host = end.on_every_address ? "*" : end.host;

	if (text_starts_with(host, MAPPED_V4_PREFIX) && strchr(host, '.'))
		host += strlen(MAPPED_V4_PREFIX);
	snprintf(out, TCP_END_SZ, strchr(host, ':') ? "[%s]:%lu" : "%s:%lu", host,
		 strtoul(port, NULL, 16));
	return true;
}

static int by_inode(const void *a, const void *b)
{
	return COMPARE(((const struct tcp_ends *)a)->inode, ((const struct tcp_ends *)b)->inode);
}

struct tcp_ends *tcp_ends_of(struct tcp_ends *sockets, size_t cnt, uint64_t inode)
{
	return cnt ? bsearch(&(struct tcp_ends){ .inode = inode }, sockets, cnt, sizeof(*sockets),
			     by_inode)
		   : NULL;
}

/* Returns whether the line is of one of the sockets. */
static bool take_ends(const char *line, struct tcp_ends *sockets, size_t cnt)
{
	char addresses[2][33], ports[2][5], inode[21];

	if (sscanf(line,
		   " %*s %32[0-9A-F]:%4[0-9A-F] %32[0-9A-F]:%4[0-9A-F] %*s %*s %*s %*s %*s %*s "
		   "%20[0-9]",
		   addresses[0], ports[0], addresses[1], ports[1], inode) != 5)
		return false;

	struct tcp_ends *socket = tcp_ends_of(sockets, cnt, strtoull(inode, NULL, 10));

	return socket && socket->inode && !socket->local[0] &&
	       parse_end(addresses[0], ports[0], socket->local) &&
	       parse_end(addresses[1], ports[1], socket->peer);
}

void tcp_ends_find(const struct node_process *node, struct tcp_ends *sockets, size_t cnt,
		   uint64_t cpu_max_ns)
{
	uint64_t deadline_ns = clock_cpu_ns() + cpu_max_ns;
	size_t left_cnt = cnt;

	if (cnt)
		qsort(sockets, cnt, sizeof(*sockets), by_inode);
	for (size_t i = 0; i < ARRAY_SIZE(tables) && left_cnt; i++) {
		FILE *table = open_proc_file(node, tables[i]);
		char line[LINE_SZ];

		if (!table)
			continue;
		while (left_cnt && clock_cpu_ns() < deadline_ns && fgets(line, sizeof(line), table))
			left_cnt -= take_ends(line, sockets, cnt);
		fclose(table);
	}
}

/* The links in fd/ need the owner's rights; from Linux 5.14, fdinfo/ needs only those of a tracer.
 */
uint64_t socket_inode(const struct node_process *node, int fd)
{
	char text[LINE_SZ], link[32] = "";
	uint64_t inode = 0;

	snprintf(text, sizeof(text), "fd/%d", fd);
	if (readlinkat(process_proc_fd(node->process), text, link, sizeof(link) - 1) > 0)
		return text_starts_with(link, SOCKET_PREFIX)
			       ? strtoull(link + strlen(SOCKET_PREFIX), NULL, 10)
			       : 0;
	snprintf(text, sizeof(text), "fdinfo/%d", fd);

	FILE *info = open_proc_file(node, text);

	while (info && !inode && fgets(text, sizeof(text), info))
		if (text_starts_with(text, "ino:"))
			inode = strtoull(text + strlen("ino:"), NULL, 10);
	if (info)
		fclose(info);
	return inode;
}

bool tcp_peer_find(const struct node_process *node, int fd, char *out, size_t out_sz)
{
	struct tcp_ends socket = { .inode = socket_inode(node, fd) };

	tcp_ends_find(node, &socket, socket.inode != 0, PEER_SEARCH_MAX_NS);
	snprintf(out, out_sz, "%s", socket.peer);
	return socket.peer[0];
}
