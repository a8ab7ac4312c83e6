/* Addresses are numbers only: a static binary has no resolver that it could trust. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/text.h"
#include "userspace/server/listener.h"

static bool parse_host(char *host, uint16_t port, struct listen_address *out)
{
	size_t sz = strlen(host);

	if (sz > 2 && host[0] == '[' && host[sz - 1] == ']') {
		host[sz - 1] = '\0';
		out->v6 =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &out->v6.sin6_addr) == 1;
	}
	out->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
					.sin_port = htons(port),
					.sin_addr = { htonl(INADDR_LOOPBACK) } };
	return !sz || text_equals(host, "localhost") ||
	       inet_pton(AF_INET, host, &out->v4.sin_addr) == 1;
}

int listen_address_parse(const char *flag, const char *text, struct listen_address *out,
			 struct diag *d)
{
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	size_t host_sz = colon ? (size_t)(colon - text) : 0;
	unsigned long port = strtoul(digits, NULL, 10);
	char host[sizeof(struct address_text)] = "";

	if (*digits && !digits[strspn(digits, "0123456789")] && port <= UINT16_MAX &&
	    host_sz < sizeof(host) && parse_host(memcpy(host, text, host_sz), (uint16_t)port, out))
		return 0;
	return diag_fail(d, -EINVAL,
			 "%s cannot be '%.60s'; give a port up to 65535, for loopback, or an IP "
			 "address and a port, such as 0.0.0.0:9464 or [::1]:9464",
			 flag, text);
}

bool listen_address_is_loopback(const struct listen_address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct address_text listen_address_text(const struct listen_address *address)
{
	char host[INET6_ADDRSTRLEN];
	struct address_text out;

	if (address->any.sa_family == AF_INET6)
		snprintf(out.text, sizeof(out.text), "[%s]:%u",
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
	else
		snprintf(out.text, sizeof(out.text), "%s:%u",
			 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
	return out;
}
