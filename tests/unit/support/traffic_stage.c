#include "tests/unit/support/traffic_stage.h"

#include <stdio.h>
#include <sys/socket.h>

#include "core/clock.h"
#include "tests/unit/support/unit.h"

#define THRESHOLD_NS (50 * NS_PER_MS)
#define POLL_SP 0x10000
#define ENTRY_SP (POLL_SP - 0x100)
#define SAMPLE_PERIOD_MS 5

static struct {
	struct traffic *traffic;
	uint64_t turn;
	struct ring_record sdk[16];
	size_t sdk_cnt, sdk_taken_cnt;
	char *text;
	size_t text_sz;
	FILE *log;
} script;

static uint64_t time_at(int ms)
{
	return NS_PER_S + (uint64_t)ms * NS_PER_MS;
}

static void log_count(const char *name, uint64_t cnt)
{
	if (cnt)
		fprintf(script.log, "%s %d; ", name, (int)cnt);
}

static void log_slow_io(const struct slow_io_event *slow)
{
	static const char *const kinds[] = {
		[SLOW_IO_HTTP] = "http", [SLOW_IO_HTTPS] = "https", [SLOW_IO_FETCH] = "fetch",
		[SLOW_IO_DNS] = "dns",	 [SLOW_IO_TCP] = "connect", [SLOW_IO_REPLY] = "reply",
		[SLOW_IO_FILE] = "file"
	};

	fprintf(script.log, "slow %s %s %.0fms %s; ", kinds[slow->kind], slow->target,
		ns_to_ms(slow->duration_ns),
		slow->error
			?: slow->ongoing ? "open"
		   : slow->status >= 500 ? "5xx"
					 : "done");
}

static void log_event(void *context, const struct event *event)
{
	static const char *const outcomes[] = { "", " aborted", " threw", " unfinished" };
	const struct request_event *request = &event->request;
	const struct request_part_event *part = &event->request_part;

	(void)context;
	if (event->kind == EVENT_REQUEST) {
		fprintf(script.log, "%s %u %.0fms%s; ", request->name.path, request->status,
			ns_to_ms(request->duration_ns), outcomes[request->outcome]);
	} else if (event->kind == EVENT_REQUEST_PART && part->kind == REQUEST_IO) {
		fprintf(script.log, "[%s %.0fms] ", part->target, ns_to_ms(part->duration_ns));
	} else if (event->kind == EVENT_BLAME) {
		fprintf(script.log, "%s %s %.0fms; ", event->blame.inferred ? "suspect" : "blame",
			event->blame.name.path, ns_to_ms(event->blame.own_ns));
	} else if (event->kind == EVENT_REQUEST_CALLS && event->call_use.name.is_database) {
		const struct frame *caller = stack_caller(event->call_use.name.caller);

		fprintf(script.log, "{%d x %s, line %d} ", (int)event->call_use.cnt,
			event->call_use.name.statement, caller ? (int)caller->at.line : 0);
	} else if (event->kind == EVENT_SLOW_IO) {
		log_slow_io(&event->slow_io);
	} else if (event->kind == EVENT_TRAFFIC) {
		log_count("lost", event->traffic.lost_cnt);
		log_count("malformed", event->traffic.malformed_cnt);
		log_count("upgraded", event->traffic.upgrade_cnt);
		log_count("http2", event->traffic.http2_cnt);
	}
}

static struct caller name_site(void *context, uint64_t site)
{
	static struct frame frames[8];
	static const struct frame *stacks[ARRAY_SIZE(frames)];
	uint64_t i = site - FIRST_OWN_SITE;

	(void)context;
	if (i >= ARRAY_SIZE(frames))
		return (struct caller){ 0 };
	frames[i] =
		(struct frame){ .origin = ORIGIN_APP, .name = "own", .at.line = (uint32_t)site };
	stacks[i] = &frames[i];
	return (struct caller){ .stack = { &stacks[i], 1 } };
}

static bool take_sdk_record(void *context, uint64_t until_ns, struct ring_record *out)
{
	(void)context;
	if (script.sdk_taken_cnt == script.sdk_cnt ||
	    script.sdk[script.sdk_taken_cnt].time_ns > until_ns)
		return false;
	*out = script.sdk[script.sdk_taken_cnt++];
	return true;
}

void script_begin(const struct protocol_row *protocols)
{
	static const struct io_limits limits = { .slow_ns = THRESHOLD_NS };

	memset(&script, 0, sizeof(script));
	script.log = open_memstream(&script.text, &script.text_sz);
	script.traffic = traffic_new((struct traffic_options){
		.outlet.sink.accept = log_event,
		.start_ns = time_at(0),
		.threshold_ns = THRESHOLD_NS,
		.protocols = protocols,
		.callers.name = name_site,
		.spans.take = take_sdk_record,
		.limits = &limits,
	});
}

void script_record(int ms, enum record_kind kind, struct record_header *record)
{
	*record = (struct record_header){ kind, .time_ns = time_at(ms), .turn = script.turn };
	if (kind == RECORD_SOCKET_NEWS)
		((struct socket_news_record *)record)->unready_ns = time_at(ms);
	traffic_take_record(script.traffic, record);
}

void script_call(int ms, int fd, enum transfer_call call, const char *text,
		 void (*edit)(struct transfer_record *record))
{
	static struct transfer_record record;
	uint32_t sz = (uint32_t)strlen(text);

	record = (struct transfer_record){
		.arrival_ns = time_at(ms),
		.unready_ns = time_at(ms),
		.sp = POLL_SP,
		.js_entry_sp = call == TRANSFER_READ ? 0 : ENTRY_SP,
		.inode = 1,
		.fd = fd,
		.result = (int)sz,
		.plain_sz = sz,
		.copied_sz = sz,
		.call = call,
		.side = fd < FIRST_OUTBOUND_FD ? SIDE_ACCEPTED : SIDE_CONNECTED,
		.family = AF_INET,
		.peer_port = (uint16_t)fd,
		.peer_address = { 10, 0, 0, 1 },
	};
	memcpy(record.bytes, text, sz);
	script.turn += call == TRANSFER_READ;
	if (edit)
		edit(&record);
	script_record(ms, RECORD_TRANSFER, &record.header);
}

void script_read(int ms, int fd, const char *text)
{
	script_call(ms, fd, TRANSFER_READ, text, NULL);
}

void script_write(int ms, int fd, const char *text)
{
	script_call(ms, fd, TRANSFER_WRITE, text, NULL);
}

void script_stall(int from_ms, int to_ms)
{
	for (int ms = from_ms; ms <= to_ms; ms += SAMPLE_PERIOD_MS)
		traffic_see_sample(script.traffic, &(struct callback_sample){
							   time_at(ms), .js_entry_sp = ENTRY_SP });
	traffic_observe(script.traffic,
			&(struct event){ EVENT_STALL, time_at(to_ms),
					 .stall = { script.turn, .start_ns = time_at(from_ms) } });
}

void script_show(int from_ms, int to_ms, struct work work)
{
	uint64_t ns = time_at(to_ms) - time_at(from_ms);

	traffic_observe(script.traffic, &(struct event){ EVENT_SAMPLE, time_at(to_ms),
							 .sample = { script.turn, ns, ns,
								     .activity.work = work } });
}

void script_sdk(int ms, enum ring_kind kind, uint32_t number, const char *name)
{
	assert_true(script.sdk_cnt < ARRAY_SIZE(script.sdk));

	struct ring_record *record = &script.sdk[script.sdk_cnt++];

	*record = (struct ring_record){ kind, number, .time_ns = time_at(ms) };
	snprintf(record->name, sizeof(record->name), "%s", name);
}

void script_expect(int ms, const char *expected)
{
	traffic_end_drain(script.traffic,
			  (struct drain_end){ time_at(ms), time_at(ms), .is_last = true });
	traffic_free(script.traffic);
	fclose(script.log);
	assert_string_equal(script.text, expected);
	free(script.text);
}
