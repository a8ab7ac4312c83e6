/*
 * The input is what a loop does on two outgoing connections, and what it asks c-ares. Each step is
 * a byte for its kind, one of flags, a length, and that many bytes.
 */
#include <sys/socket.h>

#include "core/clock.h"
#include "tests/fuzz/fuzz.h"
#include "userspace/requests/calls/outbound.h"
#include "userspace/requests/calls/resolver.h"

enum step {
	STEP_CONNECT,
	STEP_WRITE,
	STEP_READ,
	STEP_CLOSE,
	STEP_NEWS,
	STEP_QUERY,
	STEP_ANSWER,
	STEP_RESPOND,
	STEP_JOBS,
	STEP_CNT
};

enum {
	SECOND_CONNECTION = 1,
	UNDER_TLS = 2,
	ON_UNIX = 4,
	IN_JAVASCRIPT = 8,
	AFTER_PAUSE = 16,
	NEWS_SHIFT = 5,
};

#define STEP_HEAD_SZ 3
#define FIRST_FD 20

struct scene {
	struct request_book book;
	struct request *requests[2];
	struct attribution *attribution;
	struct databases *databases;
	struct outbound *outbound;
	struct resolver_watch resolver;
	struct record_header header;
	struct transfer_record transfer;
};

static void put_step(struct bytes *seed, enum step step, uint8_t flags, const char *text)
{
	bytes_put(seed, (uint8_t[]){ step, flags, (uint8_t)strlen(text) }, STEP_HEAD_SZ);
	bytes_put(seed, text, strlen(text));
}

static void prepare(void)
{
	struct bytes seed = { 0 };

	put_step(&seed, STEP_CONNECT, IN_JAVASCRIPT, "");
	put_step(&seed, STEP_NEWS, NEWS_CONNECTED << NEWS_SHIFT, "");
	put_step(&seed, STEP_WRITE, IN_JAVASCRIPT, "GET /a?b HTTP/1.1\r\nHost: h:80\r\n\r\n");
	put_step(&seed, STEP_READ, AFTER_PAUSE, "HTTP/1.1 100 Continue\r\n\r\n");
	put_step(&seed, STEP_READ, 0, "HTTP/1.1 200 OK\r\n\r\n");
	put_step(&seed, STEP_WRITE, IN_JAVASCRIPT | UNDER_TLS,
		 "PUT http://u:p@h/ HTTP/1.1\r\n\r\n");
	put_step(&seed, STEP_NEWS, NEWS_DELIVERED << NEWS_SHIFT, "HTTP/1.1 101");
	put_step(&seed, STEP_NEWS, NEWS_PEER_PATH << NEWS_SHIFT, "/run/socket");
	put_step(&seed, STEP_WRITE, SECOND_CONNECTION | ON_UNIX | IN_JAVASCRIPT, "query");
	put_step(&seed, STEP_READ, SECOND_CONNECTION | ON_UNIX, "rows");
	put_step(&seed, STEP_QUERY, IN_JAVASCRIPT, "example.test");
	put_step(&seed, STEP_ANSWER, 0, "four");
	put_step(&seed, STEP_RESPOND, IN_JAVASCRIPT, "");
	put_step(&seed, STEP_CLOSE, 0, "");
	put_step(&seed, STEP_WRITE, IN_JAVASCRIPT, "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n");
	put_step(&seed, STEP_READ, 0, "$1\r\nv\r\n");
	put_step(&seed, STEP_JOBS, 0, "\x01");
	put_step(&seed, STEP_RESPOND, IN_JAVASCRIPT | 1 << NEWS_SHIFT, "");
	fuzz_seed(seed.items, seed.cnt);
	array_free(&seed);
}

static void check(void *context, const struct event *event)
{
	const struct slow_io_event *slow = &event->slow_io;

	(void)context;
	if (event->kind != EVENT_SLOW_IO)
		return;

	const char *path =
		slow->method && slow->kind != SLOW_IO_REPLY ? strchr(slow->target, '/') : NULL;

	fuzz_read_text(slow->target);
	fuzz_read_text(slow->method);
	fuzz_read_text(slow->error);
	fuzz_require(slow->duration_ns <= event->time_ns && !(path && strchr(path, '?')));
}

static void take(struct scene *scene, enum record_kind kind, struct record_header *record)
{
	*record = scene->header;
	record->kind = kind;
	if (kind == RECORD_TRANSFER) {
		attribution_see_transfer(scene->attribution, (const void *)record);
		outbound_take_transfer(scene->outbound, (const void *)record);
	} else if (kind == RECORD_SOCKET_NEWS) {
		outbound_take_news(scene->outbound, (const void *)record);
	} else if (kind == RECORD_QUERY_SENT) {
		resolver_watch_take_query(&scene->resolver, (const void *)record);
	} else {
		resolver_watch_take_answer(&scene->resolver, (const void *)record);
	}
}

static void transfer(struct scene *scene, enum transfer_call call, uint8_t flags, const char *bytes,
		     uint8_t sz)
{
	struct transfer_record *record = &scene->transfer;

	record->call = call;
	record->side = SIDE_CONNECTED;
	record->family = flags & ON_UNIX ? AF_UNIX : AF_INET6;
	record->fd = FIRST_FD + (flags & SECOND_CONNECTION);
	record->inode = record->family;
	record->is_tls = !!(flags & UNDER_TLS);
	record->js_entry_sp = flags & IN_JAVASCRIPT;
	record->unready_ns = scene->header.time_ns - sz;
	record->root = flags >> NEWS_SHIFT;
	record->result = sz;
	record->plain_sz = record->copied_sz = sz;
	memcpy(record->bytes, bytes, sz);
	take(scene, RECORD_TRANSFER, &record->header);
}

static void play(struct scene *scene, enum step step, uint8_t flags, const char *bytes, uint8_t sz)
{
	static const enum transfer_call calls[] = { TRANSFER_CONNECT, TRANSFER_WRITE, TRANSFER_READ,
						    TRANSFER_CLOSE };
	struct request *request = scene->requests[flags & SECOND_CONNECTION];
	uint64_t now_ns = scene->header.time_ns;
	struct socket_news_record news = { .unready_ns = now_ns,
					   .news = flags >> NEWS_SHIFT,
					   .fd = FIRST_FD + (flags & SECOND_CONNECTION),
					   .error = (int8_t)bytes[0] * !!sz };
	struct query_sent_record query = { .address_sz = flags & ON_UNIX ? sz : 0 };
	struct query_answered_record answer = { .unready_ns = now_ns, .status = (int8_t)sz };

	if (step < ARRAY_SIZE(calls)) {
		transfer(scene, calls[step], flags, bytes, sz);
	} else if (step == STEP_NEWS) {
		memcpy(news.text, bytes, MIN(sz, sizeof(news.text)));
		take(scene, RECORD_SOCKET_NEWS, &news.header);
	} else if (step == STEP_QUERY) {
		memcpy(query.name, bytes, sz);
		take(scene, RECORD_QUERY_SENT, &query.header);
	} else if (step == STEP_ANSWER) {
		take(scene, RECORD_QUERY_ANSWERED, &answer.header);
	} else if (step == STEP_JOBS) {
		struct jobs_record jobs = { scene->header, .cnt = sz };

		for (size_t i = 0; i < MIN(sz, QUEUED_JOBS_MAX); i++)
			jobs.jobs[i].root = (uint8_t)bytes[i];
		databases_take_jobs(scene->databases, &jobs);
	} else if (flags & IN_JAVASCRIPT) {
		scene->transfer.root = flags >> NEWS_SHIFT;
		scene->transfer.header = scene->header;
		attribution_answer(scene->attribution, request, &scene->transfer);
	} else {
		attribution_read_for(scene->attribution, request);
	}
}

static struct caller name_nobody(void *context, uint64_t site)
{
	(void)context, (void)site;
	return (struct caller){ 0 };
}

static void run(const char *data, size_t sz)
{
	static const struct io_limits limits = { .slow_ns = 1 };
	static const struct loop_outlet outlet = { .sink = { check, NULL } };
	struct io_origin origin = { &outlet, .callers.name = name_nobody, .limits = &limits };
	struct scene *scene = must_calloc(1, sizeof(*scene));

	for (size_t i = 0; i < ARRAY_SIZE(scene->requests); i++)
		scene->requests[i] = request_open(&scene->book, 0);
	scene->attribution = attribution_new(&scene->book, NULL);
	origin.attribution = scene->attribution;
	origin.calls = call_book_new(&outlet, &scene->book);
	scene->databases = databases_new(&origin, &scene->book);
	scene->outbound = outbound_new((struct outbound_options){ &origin, scene->databases,
								  all_protocols, .start_ns = 0 });
	scene->resolver.origin = &origin;
	for (size_t at = 0, step_sz; at + STEP_HEAD_SZ <= sz; at += STEP_HEAD_SZ + step_sz) {
		uint8_t flags = (uint8_t)data[at + 1];

		step_sz = MIN((uint8_t)data[at + 2], sz - at - STEP_HEAD_SZ);
		scene->header.time_ns += flags & AFTER_PAUSE ? NS_PER_S : NS_PER_MS;
		scene->header.turn += !!(flags & AFTER_PAUSE);
		play(scene, (uint8_t)data[at] % STEP_CNT, flags, data + at + STEP_HEAD_SZ,
		     (uint8_t)step_sz);
	}

	struct call_look look = { scene->header.time_ns, scene->header.time_ns, true, true };

	outbound_look(scene->outbound, look);
	databases_look(scene->databases, look);
	outbound_report_open(scene->outbound, scene->header.time_ns);
	resolver_watch_report_open(&scene->resolver, scene->header.time_ns);
	outbound_free(scene->outbound);
	databases_free(scene->databases);
	resolver_watch_release(&scene->resolver);
	attribution_free(scene->attribution);
	while (scene->book.open)
		request_drop(&scene->book, scene->book.open);
	call_book_free(origin.calls);
	free(scene);
}

const struct harness outbound_harness = { "outbound", prepare, run, NULL };
