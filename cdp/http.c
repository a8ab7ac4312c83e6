#include "cdp/http.h"

#include <errno.h>
#include <llhttp.h>
#include <nettle/base64.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "cdp/session.h"
#include "core/file.h"

#define WEBSOCKET_NONCE_SZ 16

struct http_response {
	llhttp_t parser;
	ARRAY_OF(char) body;
	bool complete;
};

int cdp_bad_peer(const struct cdp_socket *socket, int err, const char *deed, struct diag *d)
{
	return diag_fail(d, err, "%s %s; check that it is the port of a Node.js inspector",
			 socket->label, deed);
}

static int on_body(llhttp_t *parser, const char *bytes, size_t sz)
{
	struct http_response *response = parser->data;

	for (size_t i = 0; i < sz; i++)
		*array_push(&response->body) = bytes[i];
	return 0;
}

static int on_complete(llhttp_t *parser)
{
	((struct http_response *)parser->data)->complete = true;
	return HPE_PAUSED;
}

/* Leaves in the socket whatever follows the response. */
static int read_response(const struct cdp_socket *socket, struct http_response *response,
			 struct diag *d)
{
	static const llhttp_settings_t settings = { .on_body = on_body,
						    .on_message_complete = on_complete };
	uint64_t deadline_ns = clock_now_ns() + CDP_TIMEOUT_NS;
	char bytes[4 * KIB];

	llhttp_init(&response->parser, HTTP_RESPONSE, &settings);
	response->parser.data = response;
	for (size_t total_sz = 0; total_sz <= CDP_HTTP_MAX_SZ;) {
		if (!file_await(socket->fd, POLLIN, deadline_ns))
			return cdp_bad_peer(socket, -ETIMEDOUT, "did not answer within 5 s", d);

		ssize_t sz = recv(socket->fd, bytes, sizeof(bytes), MSG_PEEK);
		llhttp_errno_t status =
			sz > 0 ? llhttp_execute(&response->parser, bytes, (size_t)sz)
			       : llhttp_finish(&response->parser);
		size_t used_sz = (size_t)MAX(sz, 0);

		if (used_sz && status == HPE_PAUSED)
			used_sz = (size_t)(llhttp_get_error_pos(&response->parser) - bytes);
		if (used_sz)
			recv(socket->fd, bytes, used_sz, 0);
		if (response->complete)
			return 0;
		if (sz <= 0)
			return cdp_bad_peer(socket, -EPROTO, "hung up before it had answered", d);
		if (status != HPE_OK)
			return cdp_bad_peer(socket, -EPROTO, "sent something that is not HTTP", d);
		total_sz += used_sz;
	}
	return cdp_bad_peer(socket, -EMSGSIZE, "sent an answer of over 1 MiB", d);
}

static int exchange(const struct cdp_socket *socket, const char *path, const char *headers,
		    llhttp_status_t wanted, struct http_response *response, struct diag *d)
{
	char *request = must_format("GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", path,
				    socket->authority, headers);
	char deed[96];

	/* It fits any socket's buffer, and a peer that has gone shows when the answer is read. */
	send(socket->fd, request, strlen(request), MSG_NOSIGNAL);
	free(request);

	int err = read_response(socket, response, d);

	if (err || response->parser.status_code == wanted)
		return err;
	snprintf(deed, sizeof(deed), "answered %.40s with HTTP status %u", path,
		 (unsigned int)response->parser.status_code);
	return cdp_bad_peer(socket, -EPROTO, deed, d);
}

int cdp_http_get(const struct cdp_socket *socket, const char *path, char **body, struct diag *d)
{
	struct http_response response = { 0 };
	int err = exchange(socket, path, "Connection: close\r\n", HTTP_STATUS_OK, &response, d);

	*array_push(&response.body) = '\0';
	if (err)
		array_free(&response.body);
	*body = response.body.items;
	return err;
}

int cdp_http_upgrade(const struct cdp_socket *socket, const char *path, struct diag *d)
{
	uint8_t nonce[WEBSOCKET_NONCE_SZ] = { 0 };
	char key[BASE64_ENCODE_RAW_LENGTH(WEBSOCKET_NONCE_SZ) + 1] = "";
	struct http_response response = { 0 };

	if (getrandom(nonce, sizeof(nonce), 0) < 0)
		return diag_fail(d, -errno, "getrandom: %s; allow it in the seccomp profile",
				 strerror(errno));
	base64_encode_raw(key, sizeof(nonce), nonce);

	char *headers = must_format("Connection: Upgrade\r\nUpgrade: websocket\r\n"
				    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n",
				    key);
	int err = exchange(socket, path, headers, HTTP_STATUS_SWITCHING_PROTOCOLS, &response, d);

	free(headers);
	array_free(&response.body);
	return err;
}
