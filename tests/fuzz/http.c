/* The input is calls on two connections. Each is a byte of flags, a length, and that many bytes. */
#include "tests/fuzz/fuzz.h"
#include "userspace/requests/breakdown.h"
#include "userspace/requests/connections.h"
#include "userspace/requests/routes.h"

enum {
	CALL_MASK = 3,
	SECOND_CONNECTION = 4,
	UNDER_TLS = 8,
	HAS_UNSEEN = 16,
	HAS_TAIL = 32,
	HAS_MORE = 64,
	IN_JAVASCRIPT = 128,
};

#define UNSEEN_SZ 100000

static void put_call(struct bytes *seed, uint8_t flags, const char *text)
{
	bytes_put(seed, (uint8_t[]){ flags, (uint8_t)strlen(text) }, 2);
	bytes_put(seed, text, strlen(text));
}

static void prepare(void)
{
	struct bytes seed = { 0 };

	put_call(&seed, TRANSFER_READ,
		 "GET /a/1?b HTTP/1.1\r\nX-Request-Id: r\r\n\r\nPOST http://h/");
	put_call(&seed, TRANSFER_READ | HAS_UNSEEN, " HTTP/1.1\r\nContent-Length: 100000\r\n\r\n");
	put_call(&seed, TRANSFER_WRITE | IN_JAVASCRIPT | HAS_UNSEEN | HAS_TAIL,
		 "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
	put_call(&seed, TRANSFER_WRITE, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 500 No\r\n\r\n");
	put_call(&seed, TRANSFER_READ | SECOND_CONNECTION | UNDER_TLS, "x");
	put_call(&seed, TRANSFER_DECRYPTED | SECOND_CONNECTION | UNDER_TLS,
		 "HEAD / HTTP/1.1\r\ntraceparent: "
		 "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n");
	put_call(&seed, TRANSFER_WRITE | SECOND_CONNECTION, "HTTP/1.1 101 Go\r\n\r\n");
	put_call(&seed, CALL_MASK, "");
	fuzz_seed(seed.items, seed.cnt);
	array_free(&seed);
}

static void fill(struct transfer_record *record, uint8_t flags, const char *bytes, uint8_t sz)
{
	record->arrival_ns = record->header.time_ns + sz;
	record->header.time_ns += NS_PER_MS;
	record->call = (flags & CALL_MASK) == CALL_MASK ? TRANSFER_CLOSE : flags & CALL_MASK;
	record->fd = flags & SECOND_CONNECTION;
	record->is_tls = !!(flags & UNDER_TLS);
	record->has_more = !!(flags & HAS_MORE);
	record->js_entry_sp = flags & IN_JAVASCRIPT;
	record->tail_sz = flags & HAS_TAIL ? sz / 2 : 0;
	record->copied_sz = sz - record->tail_sz;
	record->plain_sz = sz + (flags & HAS_UNSEEN ? UNSEEN_SZ : 0);
	record->result = (int)record->plain_sz;
	memcpy(record->bytes, bytes, sz);
}

static void check(const struct request *request, struct routes *routes)
{
	static struct loop_history history;
	struct breakdown breakdown = { 0 };
	char route[ROUTE_SZ];
	uint64_t sum_ns = 0;

	fuzz_require(!strchr(request->path, '?'));
	fuzz_read_text(request->trace_id);
	routes_name(routes, request->path, PATH_ORDINARY, route);
	breakdown_make(&history, request, &breakdown);
	for (size_t kind = 0; kind < REQUEST_PART_KIND_CNT; kind++)
		sum_ns += breakdown.ns[kind];
	fuzz_require(sum_ns == request->end_ns - request->start_ns);
	array_free(&breakdown.parts);
}

static void run(const char *data, size_t sz)
{
	struct transfer_record *record = must_calloc(1, sizeof(*record));
	struct request_book book = { 0 };
	struct attribution *attribution = attribution_new(&book, NULL);
	struct connections *connections = connections_new(&book, attribution, all_protocols);
	struct routes *routes = routes_new();

	for (size_t at = 0; at + 2 <= sz; at += 2 + record->copied_sz + record->tail_sz) {
		fill(record, (uint8_t)data[at], data + at + 2,
		     (uint8_t)MIN((uint8_t)data[at + 1], sz - at - 2));
		attribution_see_transfer(attribution, record);
		connections_take(connections, record);
		connections_settle(connections, record->header.time_ns, at % 64 == 0);
	}
	for (const struct request *request = book.ended; request; request = request->next)
		check(request, routes);
	while (book.open)
		request_drop(&book, book.open);
	routes_free(routes);
	connections_free(connections);
	attribution_free(attribution);
	free(record);
}

const struct harness http_harness = { "http", prepare, run, NULL };
