/*
 * The input is what an inspector says while it is profiled and probed: one JSON message a line, in
 * which "@" stands for the title of loopscope's profiles. The run starts at second 1, and it is now
 * second 10. The events go on to the analysis and the renderers.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cdp/probe.h"
#include "tests/fuzz/fuzz.h"
#include "userspace/capture/inspector/profiler.h"
#include "userspace/capture/inspector/records.h"

#define PID 7
#define START_NS NS_PER_S
#define THRESHOLD_NS (50 * NS_PER_MS)
#define LINES_MAX 64
#define OPENING_CALL_CNT 3
#define TEXT_FRAME 0x81
#define LONG_FRAME 126

uint64_t __real_clock_now_ns(void);
uint64_t __wrap_clock_now_ns(void);

static uint64_t frozen_ns;
static int peer_fd;
static char title[64], heard[64 * KIB];

uint64_t __wrap_clock_now_ns(void)
{
	return frozen_ns ? frozen_ns : __real_clock_now_ns();
}

static void say(const char *line, size_t sz)
{
	struct bytes text = { 0 };

	for (size_t i = 0; i < sz; i++)
		bytes_put(&text, line[i] == '@' ? title : line + i,
			  line[i] == '@' ? strlen(title) : 1);

	uint8_t head[] = { TEXT_FRAME, (uint8_t)MIN(text.cnt, LONG_FRAME), (uint8_t)(text.cnt >> 8),
			   (uint8_t)text.cnt };

	if (text.cnt && text.cnt <= UINT16_MAX) {
		send(peer_fd, head, text.cnt < LONG_FRAME ? 2 : 4, MSG_NOSIGNAL | MSG_DONTWAIT);
		send(peer_fd, text.items, text.cnt, MSG_NOSIGNAL | MSG_DONTWAIT);
	}
	array_free(&text);
}

/* profiler_start() waits for these. */
static void *answer_opening_calls(void *unused)
{
	for (int id = 1; id <= OPENING_CALL_CNT; id++) {
		char *reply =
			must_format("{\"id\":%d,\"result\":{\"result\":{\"objectId\":\"1\"}}}", id);
		uint8_t head[2];

		recv(peer_fd, head, sizeof(head), MSG_WAITALL);

		size_t sz = head[1] & 0x7f;

		if (sz == LONG_FRAME && recv(peer_fd, head, sizeof(head), MSG_WAITALL) > 0)
			sz = (size_t)head[0] << 8 | head[1];
		recv(peer_fd, heard, MIN(sz + sizeof(uint32_t), sizeof(heard)), MSG_WAITALL);
		say(reply, strlen(reply));
		free(reply);
	}
	return unused;
}

static void accept_event(void *analysis, const struct event *event)
{
	analysis_accept(analysis, event);
}

static void take_record(void *reader, const cJSON *record)
{
	record_reader_take(reader, record);
}

static void converse(const struct profiler_options *options, const char *data)
{
	struct record_reader reader = { .header = { .pid = PID, .tid = PID },
					.from_ns = START_NS,
					.until_ns = UINT64_MAX,
					.catalog = options->catalog,
					.sink = options->sink,
					.warner = &fuzz_warner };
	struct profiler *profiler;
	pthread_t peer;
	struct diag d;

	fuzz_require(!pthread_create(&peer, NULL, answer_opening_calls, NULL));
	fuzz_require(!profiler_start(options, &profiler, &d));
	pthread_join(peer, NULL);
	frozen_ns = 10 * NS_PER_S;

	struct probe *probe = probe_inject(options->session, &(struct probe_settings){ 0 },
					   (struct probe_listener){ take_record, &reader });

	for (int i = 0; *data && i < LINES_MAX; i++) {
		size_t sz = strcspn(data, "\n");

		say(data, sz);
		cdp_pump(options->session, &d);
		while (recv(peer_fd, heard, sizeof(heard), MSG_DONTWAIT) > 0)
			;
		data += sz + (data[sz] != '\0');
	}
	shutdown(peer_fd, SHUT_WR);
	probe_stop(probe, CDP_TIMEOUT_NS);
	probe_free(probe);
	profiler_stop(profiler);
}

static void run(const char *data, size_t sz)
{
	struct analysis *analysis = analysis_new((struct stall_listener){ 0 });
	struct cdp_socket socket = fuzz_socket(&peer_fd);
	struct profiler_options options = { .session = cdp_session_new(&socket),
					    .pid = PID,
					    .tid = PID,
					    .about = { .node_version = "22.0.0", .title = "node" },
					    .threshold_ns = THRESHOLD_NS,
					    .catalog = catalog_new(),
					    .sink = { accept_event, analysis },
					    .warner = &fuzz_warner };

	(void)sz;
	frozen_ns = START_NS;
	snprintf(title, sizeof(title), "loopscope %d %" PRIu64, getpid(), frozen_ns);
	analysis_accept(analysis, &(struct event){ .kind = EVENT_RUN,
						   .time_ns = START_NS,
						   .run = { .engine = "cdp",
							    .wall_ns = clock_wall_ns(),
							    .threshold_ns = THRESHOLD_NS,
							    .resolution_ns = profiler_resolution_ns(
								    THRESHOLD_NS) } });
	converse(&options, data);

	struct report *report = analysis_finish(analysis);

	fuzz_render(report, NULL);
	report_free(report);
	cdp_session_free(options.session);
	catalog_free(options.catalog);
	close(peer_fd);
}

const struct harness cdp_harness = { "cdp", NULL, run, fuzz_exaggerate_text };
