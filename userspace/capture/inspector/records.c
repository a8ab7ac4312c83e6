#include "userspace/capture/inspector/records.h"

#include "cdp/fields.h"
#include "core/memory.h"
#include "core/text.h"
#include "symbols/js_site.h"

#define CALLER_FRAME_MAX 16
#define TEXT_SZ 256
#define HTTP_STATUS_MAX 999

static const char *const io_kinds[] = {
	[SLOW_IO_HTTP] = "http", [SLOW_IO_HTTPS] = "https", [SLOW_IO_FETCH] = "fetch",
	[SLOW_IO_DNS] = "dns",	 [SLOW_IO_TCP] = "tcp",
};

/* NULL if the record has no such text. */
static const char *valid_text(const cJSON *record, const char *key, char out[TEXT_SZ])
{
	const char *text = field_text(record, key);

	if (text)
		text_copy_valid(out, TEXT_SZ, text);
	return text ? out : NULL;
}

static const struct frame *caller_frame(const struct record_reader *reader, const cJSON *json)
{
	struct js_site mapped, site = {
		.name = field_text_or(json, "name", ""),
		.url = field_text_or(json, "url", ""),
		.script_id = -1,
		.at = { (uint32_t)field_count(json, "line", UINT32_MAX),
			(uint32_t)field_count(json, "column", UINT32_MAX) },
	};
	bool is_mapped = reader->source_maps &&
			 source_maps_translate(reader->source_maps, NULL, &site, &mapped);

	return script_frame(reader->catalog, &site, is_mapped ? &mapped : NULL);
}

static void send_slow_io(const struct record_reader *reader, const cJSON *record,
			 struct event event, uint64_t duration_ns)
{
	char target[TEXT_SZ], method[TEXT_SZ], error[TEXT_SZ];
	const struct frame *frames[CALLER_FRAME_MAX];
	const cJSON *sites = field_of(record, "caller"), *site;
	size_t kind = 0, frame_cnt = 0;

	while (kind < ARRAY_SIZE(io_kinds) &&
	       !text_equals(field_text(record, "kind"), io_kinds[kind]))
		kind++;
	if (kind == ARRAY_SIZE(io_kinds) || !valid_text(record, "target", target))
		return;
	cJSON_ArrayForEach(site, sites) if (frame_cnt < ARRAY_SIZE(frames)) frames[frame_cnt++] =
		caller_frame(reader, site);
	event.kind = EVENT_SLOW_IO;
	event.slow_io = (struct slow_io_event){
		.kind = (enum slow_io_kind)kind,
		.duration_ns = duration_ns,
		.target = target,
		.method = valid_text(record, "method", method),
		.error = valid_text(record, "error", error),
		.status = (uint32_t)field_count(record, "status", HTTP_STATUS_MAX),
		.caller = { frames, frame_cnt },
	};
	event_send(&reader->sink, &event);
}

/* The probe is put in before the run begins, unless the loop was stuck then. */
static void send_start(const struct record_reader *reader, struct event event, uint64_t duration_ns)
{
	if (event.time_ns >= reader->from_ns) {
		event.kind = EVENT_OWN_PAUSE;
		event.own_pause = (struct own_pause_event){ duration_ns, "starting the probe" };
		event_send(&reader->sink, &event);
	}
	event.kind = EVENT_PROBE;
	event.time_ns = MAX(event.time_ns, reader->from_ns);
	event.probe = reader->probe;
	event_send(&reader->sink, &event);
}

void record_reader_take(struct record_reader *reader, const cJSON *record)
{
	const char *type = field_text(record, "type");
	uint64_t peer_ns = field_count(record, "atNs", FIELD_COUNT_MAX);
	uint64_t duration_ns = field_count(record, "durationNs", FIELD_COUNT_MAX);
	struct event event = reader->header;

	if (text_equals(type, "failure") && !reader->warned) {
		reader->warned = true;
		warner_say(reader->warner, WARNING_INSPECTOR,
			   "the probe in process %d may miss events: %.200s", event.pid,
			   field_text_or(record, "message", "it failed"));
	}
	/* No event may be dated after its arrival, whatever the peer's clock says. */
	event.time_ns = MIN(peer_clock_to_common_ns(&reader->clock, peer_ns), clock_now_ns());
	duration_ns = MIN(duration_ns, event.time_ns);
	if (!peer_ns || event.time_ns > reader->until_ns)
		return;
	if (text_equals(type, "started"))
		send_start(reader, event, duration_ns);
	if (event.time_ns < reader->from_ns)
		return;
	if (text_equals(type, "io"))
		send_slow_io(reader, record, event, duration_ns);
	if (text_equals(type, "lag")) {
		event.kind = EVENT_LAG;
		event.lag = (struct lag_event){ duration_ns, reader->clock.error_ns };
		event_send(&reader->sink, &event);
	}
}
