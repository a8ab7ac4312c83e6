/*
 * The input is what a loop does on two HTTP/2 sessions. Each step is a byte for its kind, one of
 * flags, a length, and that many bytes of text.
 */
#include "userspace/requests/http2/records.h"

#include "core/clock.h"
#include "tests/fuzz/fuzz.h"
#include "userspace/requests/traffic.h"

/* They follow enum http2_step. */
enum step {
	STEP_READ = HTTP2_SESSION_CLOSED + 1,
	STEP_WRITE,
	STEP_CLOSE,
	STEP_ARRIVAL,
	STEP_DRAIN,
	STEP_CNT
};

enum {
	SECOND_SESSION = 1,
	SECOND_STREAM = 2,
	ENDS = 4,
	IS_GRPC = 8,
	AFTER_PAUSE = 16,
	IN_JAVASCRIPT = 32,
	UNDER_TLS = 64,
	AFTER_LOSS = 128,
};

#define STEP_HEAD_SZ 3
#define FIRST_FD 20

static void put_step(struct bytes *seed, int step, uint8_t flags, const char *text)
{
	bytes_put(seed, (uint8_t[]){ (uint8_t)step, flags, (uint8_t)strlen(text) }, STEP_HEAD_SZ);
	bytes_put(seed, text, strlen(text));
}

static void prepare(void)
{
	struct bytes seed = { 0 };

	put_step(&seed, STEP_READ, UNDER_TLS, "frames");
	put_step(&seed, HTTP2_GOT_REQUEST, IS_GRPC, "/a.B/C");
	put_step(&seed, HTTP2_GOT_DATA, ENDS, "{\"query\":\"query A{a}\"}");
	put_step(&seed, HTTP2_GAVE_REQUEST, SECOND_SESSION | IN_JAVASCRIPT, "/a?b");
	put_step(&seed, STEP_ARRIVAL, 0, "more");
	put_step(&seed, STEP_DRAIN, AFTER_PAUSE, "");
	put_step(&seed, STEP_READ, SECOND_SESSION, "frames");
	put_step(&seed, HTTP2_GOT_HEADERS, SECOND_SESSION | ENDS, "200");
	put_step(&seed, HTTP2_GAVE_HEADERS, IN_JAVASCRIPT, "200");
	put_step(&seed, HTTP2_GAVE_HEADERS, IS_GRPC | ENDS, "14");
	put_step(&seed, HTTP2_STREAM_CLOSED, 0, "");
	put_step(&seed, STEP_WRITE, 0, "frames");
	put_step(&seed, STEP_CLOSE, 0, "");
	fuzz_seed(seed.items, seed.cnt);
	array_free(&seed);
}

static void check(void *context, const struct event *event)
{
	const char *path = event->kind == EVENT_REQUEST	  ? event->request.name.path
			   : event->kind == EVENT_SLOW_IO ? event->slow_io.target
			   : event->kind == EVENT_ROUTE	  ? event->route.route
							  : NULL;

	(void)context;
	fuzz_read_text(path);
	fuzz_require(!path || !strchr(path, '?'));
}

static struct caller name_nobody(void *context, uint64_t site)
{
	(void)context, (void)site;
	return (struct caller){ 0 };
}

static bool take_no_span(void *context, uint64_t until_ns, struct ring_record *out)
{
	(void)context, (void)until_ns, (void)out;
	return false;
}

static bool read_handler(void *context, uint64_t stream_object, const char *path,
			 bool *is_streaming)
{
	(void)context;
	*is_streaming = strlen(path) % 2;
	return stream_object % 3;
}

#define FILL(field) memcpy(field, text, MIN((size_t)sz, sizeof(field)))

static void play_frame(struct traffic *traffic, struct http2_record record, const char *text,
		       uint8_t sz)
{
	struct http2_fields *fields = &record.fields;

	record.stream_object = record.error_code = record.position = record.parsed_sz = sz;
	if (record.step == HTTP2_GOT_DATA) {
		record.body_sz = sz;
		FILL(record.body);
	} else if (record.step == HTTP2_GOT_REQUEST || record.step == HTTP2_GAVE_REQUEST) {
		fields->method[0] = sz ? 'M' : '\0';
		FILL(fields->target);
		FILL(fields->authority);
		FILL(fields->traceparent);
	} else if (record.is_grpc) {
		FILL(fields->grpc_status);
		FILL(fields->request_id);
	} else {
		FILL(fields->status);
	}
	traffic_take_record(traffic, &record.header);
}

static void play(struct traffic *traffic, struct transfer_record *transfer, int step, uint8_t flags,
		 const char *text, uint8_t sz)
{
	struct record_header header = transfer->header;
	uint64_t now_ns = header.time_ns;
	int fd = FIRST_FD + (flags & SECOND_SESSION);

	if (step < STEP_READ) {
		header.kind = RECORD_HTTP2;
		play_frame(traffic,
			   (struct http2_record){
				   header, .beginning.js_entry_sp = flags & IN_JAVASCRIPT,
				   .lost_cnt = transfer->lost_cnt, .session = (__u64)fd,
				   .stream_id = 1 + (flags & SECOND_STREAM), .step = (__u8)step,
				   .ends_stream = flags & ENDS, .is_grpc = flags & IS_GRPC },
			   text, sz);
	} else if (step == STEP_ARRIVAL) {
		header.kind = RECORD_LATER_ARRIVAL;
		traffic_take_record(traffic,
				    &(struct later_arrival_record){ header, fd, sz }.header);
	} else if (step == STEP_DRAIN) {
		traffic_end_drain(traffic, (struct drain_end){ now_ns, .unready_ns = now_ns });
	} else {
		transfer->call = step == STEP_READ    ? TRANSFER_READ
				 : step == STEP_WRITE ? TRANSFER_WRITE
						      : TRANSFER_CLOSE;
		transfer->fd = fd;
		transfer->side = flags & SECOND_SESSION ? SIDE_CONNECTED : SIDE_ACCEPTED;
		transfer->is_tls = !!(flags & UNDER_TLS);
		transfer->result = sz;
		transfer->arrival_ns = flags & ENDS ? 0 : now_ns - sz;
		traffic_take_record(traffic, &transfer->header);
	}
}

static void run(const char *data, size_t sz)
{
	static const struct io_limits limits = { .slow_ns = 1 };
	struct transfer_record *transfer = must_calloc(1, sizeof(*transfer));
	struct record_header *header = &transfer->header;
	struct traffic *traffic = traffic_new((struct traffic_options){
		.outlet.sink.accept = check,
		.threshold_ns = 50 * NS_PER_MS,
		.protocols = all_protocols,
		.callers.name = name_nobody,
		.spans.take = take_no_span,
		.handlers.read = read_handler,
		.limits = &limits,
	});

	header->kind = RECORD_TRANSFER;
	for (size_t at = 0, step_sz; at + STEP_HEAD_SZ <= sz; at += STEP_HEAD_SZ + step_sz) {
		uint8_t flags = (uint8_t)data[at + 1];

		step_sz = MIN((uint8_t)data[at + 2], sz - at - STEP_HEAD_SZ);
		header->time_ns += flags & AFTER_PAUSE ? NS_PER_S : NS_PER_MS;
		header->turn += !!(flags & AFTER_PAUSE);
		transfer->lost_cnt += !!(flags & AFTER_LOSS);
		play(traffic, transfer, (uint8_t)data[at] % STEP_CNT, flags,
		     data + at + STEP_HEAD_SZ, (uint8_t)step_sz);
	}
	traffic_end_drain(traffic, (struct drain_end){ header->time_ns, .is_last = true });
	traffic_free(traffic);
	free(transfer);
}

const struct harness http2_harness = { "http2", prepare, run, NULL };
