#include "userspace/target/listening_ports.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define TCP_STATE_LISTEN "0A"
#define HEX_DIGITS_PER_WORD 8
#define LINE_SZ 256
/* The table of a busy host takes seconds to read. */
#define PEER_SEARCH_MAX_NS (50 * NS_PER_MS)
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

static bool parse_peer(const char *line, uint64_t wanted_inode, char *out, size_t out_sz)
{
	char address[33], port[5], inode[21];
	struct listening_port peer;

	if (sscanf(line, " %*s %*s %32[0-9A-F]:%4[0-9A-F] %*s %*s %*s %*s %*s %*s %20[0-9]",
		   address, port, inode) != 3 ||
	    strtoull(inode, NULL, 10) != wanted_inode || !parse_address(address, &peer))
		return false;

	const char *host = peer.host;

	if (text_starts_with(host, MAPPED_V4_PREFIX) && strchr(host, '.'))
		host += strlen(MAPPED_V4_PREFIX);
	snprintf(out, out_sz, strchr(host, ':') ? "[%s]:%lu" : "%s:%lu", host,
		 strtoul(port, NULL, 16));
	return true;
}

bool tcp_peer_find(const struct node_process *node, uint64_t inode, char *out, size_t out_sz)
{
	uint64_t deadline_ns = clock_cpu_ns() + PEER_SEARCH_MAX_NS;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(tables) && !found; i++) {
		FILE *table = open_proc_file(node, tables[i]);
		char line[LINE_SZ];

		if (!table)
			continue;
		while (!found && clock_cpu_ns() < deadline_ns && fgets(line, sizeof(line), table))
			found = parse_peer(line, inode, out, out_sz);
		fclose(table);
	}
	return found;
}
