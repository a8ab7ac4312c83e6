/*
 * The input's first byte chooses a question. The rest is all that comes from the inspector's port
 * in answer: an HTTP response, or WebSocket frames.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "cdp/http.h"
#include "cdp/runtime.h"
#include "cdp/targets.h"
#include "tests/fuzz/fuzz.h"

enum question {
	ASK_LIST,
	ASK_UPGRADE,
	ASK_WORKERS,
	ASK_IDENTITY,
	ASK_WORKERS_MEMORY,
	QUESTION_CNT
};

/* `text` is in a frame of its own, unless it is HTTP. */
static void seed(enum question question, const char *text)
{
	size_t sz = strlen(text);
	char *seed = question <= ASK_UPGRADE ? must_format("%c%s", question, text)
					     : must_format("%c\x81\x7e%c%c%s", question,
							   (int)(sz >> 8), (int)sz, text);

	fuzz_seed(seed, sz + (question <= ASK_UPGRADE ? 1 : 5));
	free(seed);
}

static void prepare(void)
{
	seed(ASK_LIST,
	     "HTTP/1.0 200 OK\r\n\r\n[{\"id\":\"a\",\"title\":\"app.js\",\"type\":\"node\","
	     "\"url\":\"file:///app.js\",\"webSocketDebuggerUrl\":\"ws://localhost/a\"}]");
	seed(ASK_UPGRADE, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
			  "Connection: Upgrade\r\n\r\n");
	seed(ASK_WORKERS,
	     "{\"method\":\"NodeWorker.attachedToWorker\",\"params\":{\"sessionId\":\"1\","
	     "\"workerInfo\":{\"title\":\"[worker 2] a\",\"type\":\"worker\","
	     "\"url\":\"file:///worker.js\"}}}");
	seed(ASK_IDENTITY,
	     "{\"id\":1,\"result\":{\"result\":{\"type\":\"object\",\"value\":{\"pid\":7,"
	     "\"version\":\"22.24.0\",\"title\":\"node /srv/app/server.js --port 80\"}}}}");
	seed(ASK_WORKERS_MEMORY,
	     "{\"method\":\"NodeWorker.receivedMessageFromWorker\",\"params\":{\"sessionId\":\"1\","
	     "\"message\":\"{\\\"id\\\":1,\\\"result\\\":{\\\"result\\\":{\\\"value\\\":"
	     "{\\\"rss\\\":9,\\\"heapUsed\\\":5}}}}\"}}");
}

static void ask_in_session(enum question question, struct cdp_socket *socket, cdp_targets *targets)
{
	struct cdp_session *session = cdp_session_new(socket);
	struct cdp_session *worker = cdp_session_of_worker(session, "1");
	struct cdp_identity identity;
	struct memory_event memory;
	struct diag d;

	if (question == ASK_WORKERS)
		cdp_targets_add_workers(session, targets, &d);
	if (question == ASK_IDENTITY && !cdp_identify(session, &identity, &d))
		fuzz_read_text(identity.title);
	if (question == ASK_WORKERS_MEMORY)
		cdp_memory_usage(worker, &memory, &d);
	cdp_session_free(worker);
	cdp_session_free(session);
}

static void run(const char *data, size_t sz)
{
	enum question question = (uint8_t)data[0] % QUESTION_CNT;
	cdp_targets targets = { 0 };
	char *body = NULL;
	struct diag d;
	int peer_fd;
	struct cdp_socket socket = fuzz_socket(&peer_fd);

	send(peer_fd, data + 1, sz ? sz - 1 : 0, MSG_DONTWAIT);
	shutdown(peer_fd, SHUT_WR);
	if (question == ASK_LIST && !cdp_http_get(&socket, "/json/list", &body, &d))
		cdp_targets_parse(body, &targets);
	if (question == ASK_UPGRADE)
		cdp_http_upgrade(&socket, "/a", &d);
	if (question <= ASK_UPGRADE)
		close(socket.fd);
	else
		ask_in_session(question, &socket, &targets);
	array_for_each(target, &targets)
		fuzz_read_text(target->path);
	array_free(&targets);
	free(body);
	close(peer_fd);
}

const struct harness inspector_harness = { "inspector", prepare, run, NULL };
