#include "cdp/websocket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "cdp/http.h"
#include "core/file.h"

/* So that a peer that never stops cannot keep the caller from its deadline. */
#define PUMP_BUDGET_SZ MIB
/* A peer that pings and never reads would have the answers pile up. */
#define UNSENT_MESSAGE_MAX 4096

struct websocket {
	struct cdp_socket socket;
	wslay_event_context_ptr wslay;
	void (*on_message)(void *context, const cJSON *message);
	void *context;
	size_t budget_sz;
	bool hung_up;
	int err;
	struct diag failure;
};

static void blame_peer(struct websocket *websocket, int err, const char *deed)
{
	if (!websocket->err)
		websocket->err = cdp_bad_peer(&websocket->socket, err, deed, &websocket->failure);
}

static ssize_t transferred(struct websocket *websocket, ssize_t sz)
{
	bool later = sz < 0 && (errno == EAGAIN || errno == EINTR);

	if (sz > 0)
		return sz;
	websocket->hung_up |= !later;
	wslay_event_set_error(websocket->wslay, WSLAY_ERR_WOULDBLOCK);
	return -1;
}

static ssize_t receive_bytes(wslay_event_context_ptr wslay, uint8_t *bytes, size_t sz, int flags,
			     void *context)
{
	struct websocket *websocket = context;

	(void)flags;
	if (!websocket->budget_sz || websocket->err) {
		wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
		return -1;
	}
	websocket->budget_sz -= MIN(sz, websocket->budget_sz);
	return transferred(websocket, recv(websocket->socket.fd, bytes, sz, 0));
}

/* A peer that has gone may have left messages, so only reading decides that it has. */
static ssize_t send_bytes(wslay_event_context_ptr wslay, const uint8_t *bytes, size_t sz, int flags,
			  void *context)
{
	const struct websocket *websocket = context;
	ssize_t sent = send(websocket->socket.fd, bytes, sz,
			    MSG_NOSIGNAL | (flags & WSLAY_MSG_MORE ? MSG_MORE : 0));

	if (sent < 0)
		wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
	return sent;
}

static int make_mask(wslay_event_context_ptr wslay, uint8_t *mask, size_t sz, void *context)
{
	(void)wslay, (void)context;
	return getrandom(mask, sz, 0) == (ssize_t)sz ? 0 : -1;
}

static void take_message(wslay_event_context_ptr wslay,
			 const struct wslay_event_on_msg_recv_arg *frame, void *context)
{
	struct websocket *websocket = context;

	(void)wslay;
	if (wslay_is_ctrl_frame(frame->opcode) || websocket->err)
		return;

	cJSON *message = cJSON_ParseWithLength((const char *)frame->msg, frame->msg_length);

	if (cJSON_IsObject(message))
		websocket->on_message(websocket->context, message);
	else
		blame_peer(websocket, -EPROTO, "sent a message that is not a JSON object");
	cJSON_Delete(message);
}

struct websocket *websocket_new(const struct cdp_socket *socket,
				void (*on_message)(void *context, const cJSON *message),
				void *context)
{
	static const struct wslay_event_callbacks callbacks = {
		.recv_callback = receive_bytes,
		.send_callback = send_bytes,
		.genmask_callback = make_mask,
		.on_msg_recv_callback = take_message,
	};
	struct websocket *websocket = must_calloc(1, sizeof(*websocket));

	*websocket = (struct websocket){ .socket = *socket,
					 .on_message = on_message,
					 .context = context };
	if (wslay_event_context_client_init(&websocket->wslay, &callbacks, websocket))
		out_of_memory();
	wslay_event_config_set_max_recv_msg_length(websocket->wslay, CDP_MESSAGE_MAX_SZ);
	return websocket;
}

void websocket_free(struct websocket *websocket)
{
	if (!websocket)
		return;
	wslay_event_context_free(websocket->wslay);
	file_close(websocket->socket.fd);
	free(websocket);
}

const struct cdp_socket *websocket_socket(const struct websocket *websocket)
{
	return &websocket->socket;
}

void websocket_send(struct websocket *websocket, const char *text)
{
	struct wslay_event_msg message = { WSLAY_TEXT_FRAME, (const uint8_t *)text, strlen(text) };

	if (!websocket->err && !wslay_event_queue_msg(websocket->wslay, &message))
		wslay_event_send(websocket->wslay);
}

static void judge_connection(struct websocket *websocket, bool reading_failed)
{
	wslay_event_context_ptr wslay = websocket->wslay;

	if (wslay_event_get_close_received(wslay) || websocket->hung_up)
		websocket->err = diag_fail(&websocket->failure, -ECONNRESET,
					   "the inspector at %s closed the connection; its process "
					   "has exited, or another client has closed the inspector",
					   websocket->socket.label);
	else if (wslay_event_get_status_code_sent(wslay) == WSLAY_CODE_MESSAGE_TOO_BIG)
		blame_peer(websocket, -EMSGSIZE, "sent a message of over 32 MiB");
	else if (reading_failed || !wslay_event_get_read_enabled(wslay))
		blame_peer(websocket, -EPROTO, "sent something that is not a WebSocket frame");
	else if (wslay_event_get_queued_msg_count(wslay) > UNSENT_MESSAGE_MAX)
		blame_peer(websocket, -EPROTO, "sends without end, and reads nothing");
}

int websocket_pump(struct websocket *websocket, struct diag *d)
{
	if (!websocket->err) {
		websocket->budget_sz = PUMP_BUDGET_SZ;

		bool reading_failed = wslay_event_recv(websocket->wslay) != 0;

		wslay_event_send(websocket->wslay);
		if (!websocket->err)
			judge_connection(websocket, reading_failed);
	}
	if (websocket->err)
		*d = websocket->failure;
	return websocket->err;
}

short websocket_events(const struct websocket *websocket)
{
	return (short)(POLLIN | (wslay_event_want_write(websocket->wslay) ? POLLOUT : 0));
}
