#include <signal.h>

#include "core/text.h"
#include "tests/unit/support/unit.h"
#include "userspace/server/metrics/metrics_text.h"

#define START_NS (1000 * NS_PER_S)

static struct metrics_tally *tally;

static int set_up(void **state)
{
	(void)state;
	tally = metrics_tally_new();
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	metrics_tally_free(tally);
	return 0;
}

static void send_at(uint64_t ms, pid_t pid, struct event event)
{
	bool is_of_process = event.kind == EVENT_PROCESS || event.kind == EVENT_PROCESS_EXIT ||
			     event.kind == EVENT_COUNTER;

	event.time_ns = START_NS + ms * NS_PER_MS;
	event.pid = pid;
	event.tid = is_of_process ? 0 : pid;
	metrics_tally_accept(tally, &event);
}

static void start_process(pid_t pid, const char *service)
{
	send_at(0, pid, (struct event){ .kind = EVENT_PROCESS, .process.service = service });
	send_at(0, pid, (struct event){ .kind = EVENT_LOOP });
}

static void end_process(pid_t pid)
{
	send_at(0, pid, (struct event){ .kind = EVENT_PROCESS_EXIT });
}

static void add_stall(pid_t pid, uint64_t ms, bool ongoing)
{
	metrics_tally_add_stall(tally, &(struct stall){ .loop = { pid, pid, LOOP_MAIN },
							.duration_ns = ms * NS_PER_MS,
							.ongoing = ongoing,
							.blame.cause = CAUSE_REGEX });
}

/* The caller frees it. */
static char *scrape(uint64_t now_ns)
{
	struct metrics_reading reading = { "web", .services = metrics_tally_read(tally, now_ns) };
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	metrics_text(out, &reading);
	assert_int_equal(fclose(out), 0);
	service_figures_release(&reading.services);
	return text;
}

/* `rest` follows the label of the host. */
static void assert_series(const char *name, const char *rest)
{
	char *text = scrape(START_NS);
	char *line = must_format("\nloopscope_%s{host=\"web\",%s\n", name, rest);

	if (!strstr(text, line))
		fail_msg("no line%sin\n%s", line, text);
	free(line);
	free(text);
}

static size_t service_cnt(uint64_t now_ns)
{
	service_figures_list services = metrics_tally_read(tally, now_ns);
	size_t cnt = services.cnt;

	service_figures_release(&services);
	return cnt;
}

#define SHOP "service=\"shop\""
#define SHOP_MAIN SHOP ",loop=\"main\""
#define SHOP_REGEX SHOP_MAIN ",cause=\"regex-heavy\""

static void a_stall_counts_once_and_outlives_its_process(void **state)
{
	(void)state;
	start_process(10, "shop");
	assert_series("stall_seconds_count", SHOP_REGEX "} 0");
	add_stall(10, 100, false);
	add_stall(10, 20000, true);
	add_stall(10, 30000, false);
	end_process(10);
	start_process(10, "shop");
	add_stall(10, 101, false);
	assert_series("stall_seconds_bucket", SHOP_REGEX ",le=\"0.1\"} 1");
	assert_series("stall_seconds_bucket", SHOP_REGEX ",le=\"10\"} 2");
	assert_series("stall_seconds_bucket", SHOP_REGEX ",le=\"+Inf\"} 3");
	assert_series("stall_seconds_sum", SHOP_REGEX "} 30.201000");
	assert_series("processes", SHOP "} 1");
	assert_series("attaches_total", SHOP "} 2");
}

static void a_finding_that_is_no_stall_counts_while_it_lasts(void **state)
{
	struct finding storm = { { 10, 10, LOOP_MAIN },
				 .ongoing = true,
				 .blame.cause = CAUSE_TIMER_STORM };

	(void)state;
	start_process(10, "shop");
	metrics_tally_note_finding(tally, &storm);
	assert_series("ongoing_findings", SHOP_MAIN ",type=\"timer-storm\"} 1");
	storm.ongoing = false;
	metrics_tally_note_finding(tally, &storm);
	assert_series("ongoing_findings", SHOP_MAIN ",type=\"timer-storm\"} 0");
}

static void gauges_tell_of_the_worst_loop(void **state)
{
	struct event stall = { .kind = EVENT_STALL, .stall.start_ns = START_NS };

	(void)state;
	start_process(10, "shop");
	start_process(11, "shop");
	send_at(2000, 10, (struct event){ .kind = EVENT_INTERVAL });
	send_at(2000, 11, (struct event){ .kind = EVENT_INTERVAL, .interval.busy_ns = NS_PER_S });
	send_at(2500, 11, stall);
	assert_series("loop_utilisation_max_ratio", SHOP_MAIN "} 0.5000");
	assert_series("loop_watched_seconds_total", SHOP_MAIN "} 4.000000");
	assert_series("ongoing_stall_seconds", SHOP_MAIN "} 2.500000");
	stall.stall.state = STALL_ENDED;
	send_at(2600, 11, stall);
	assert_series("ongoing_stall_seconds", SHOP_MAIN "} 0.000000");
}

static void read_cgroup(pid_t pid, const char *name, uint64_t throttled_s)
{
	send_at(0, pid,
		(struct event){ .kind = EVENT_COUNTER,
				.counter = { SOURCE_CGROUP, name,
					     .throttled_ns = throttled_s * NS_PER_S } });
}

static void a_shared_cgroup_counts_once_and_only_while_watched(void **state)
{
	(void)state;
	for (pid_t pid = 10; pid <= 12; pid++)
		start_process(pid, "shop");
	read_cgroup(10, "/a", 100);
	read_cgroup(11, "/a", 101);
	read_cgroup(12, "/b", 50);
	read_cgroup(10, "/a", 103);
	read_cgroup(11, "/a", 103);
	read_cgroup(12, "/b", 54);
	read_cgroup(12, "/c", 900);
	assert_series("throttled_seconds_total", SHOP "} 7.000000");
}

static void requests_calls_and_pools_have_bounded_series(void **state)
{
	struct histogram lengths = { 0 };
	struct event sums = { EVENT_ROUTE, .route = { "GET", "/orders", 3, 1, 150 * NS_PER_MS,
						      .lengths = &lengths, .overdue_cnt = 4,
						      .oldest_wait_ns = 4 * NS_PER_S } };
	struct event calls = { EVENT_CALLS, .calls = { { "redis", "10.0.0.1:6379", "GET ?" },
						       3,
						       .lengths = &lengths } };
	char route[32];

	(void)state;
	histogram_add(&lengths, 50 * NS_PER_MS, 3);
	start_process(1, "shop");
	start_process(2, "shop");
	send_at(1, 1, sums);
	send_at(2, 1, sums);
	send_at(2, 2, sums);
	sums.route.route = route;
	for (int i = 0; i < METRICS_ROUTES_MAX + 9; i++) {
		snprintf(route, sizeof(route), "/r%d", i);
		send_at(3, 1, sums);
	}
	send_at(3, 1, calls);
	calls.calls.name.role = ROLE_WAIT;
	send_at(3, 1, calls);
	send_at(3, 1,
		(struct event){ EVENT_POOL, .pool = { POOL_PG, "db", .waiting_cnt = 8,
						      .duration_ns = 250 * NS_PER_MS } });

#define ORDERS "service=\"shop\",method=\"GET\",route=\"/orders\""
	assert_series("request_seconds_bucket", ORDERS ",le=\"0.025\"} 0");
	assert_series("request_seconds_bucket", ORDERS ",le=\"0.1\"} 9");
	assert_series("requests_failed_total", ORDERS "} 3");
	assert_series("requests_hanging", ORDERS "} 8");
	assert_series("request_seconds_count",
		      "service=\"shop\",method=\"\",route=\"(other)\"} 30");
	assert_series("call_seconds_count",
		      "service=\"shop\",protocol=\"redis\",target=\"10.0.0.1:6379\"} 3");
	assert_series("pool_wait_seconds_total",
		      "service=\"shop\",pool=\"pg\",target=\"db\"} 2.000000");

	char *later = scrape(START_NS + 10 * NS_PER_S);

	assert_non_null(strstr(
		later, "pool_waiting{host=\"web\",service=\"shop\",pool=\"pg\",target=\"db\"} 0"));
	free(later);
}

static void services_are_bounded_and_give_up_their_places(void **state)
{
	(void)state;
	for (pid_t pid = 1; pid <= 1000; pid++) {
		char *name = must_format("job-%d", pid);

		start_process(pid, name);
		if (pid > 1)
			end_process(pid);
		free(name);
	}
	assert_int_equal(service_cnt(START_NS), METRICS_SERVICES_MAX + 1);
	assert_series("attaches_total", "service=\"(other)\"} 936");
	assert_int_equal(service_cnt(START_NS + METRICS_SERVICE_KEPT_NS), 1);
}

static void start_in_pod(pid_t pid, const char *pod, const char *container)
{
	send_at(0, pid,
		(struct event){
			.kind = EVENT_PROCESS,
			.process = { .service = "shop", .pod = { "eu", pod, container } } });
}

static void each_container_has_series_of_its_own(void **state)
{
	(void)state;
	start_in_pod(1, "shop-0", "app");
	start_in_pod(2, "shop-0", "app");
	start_in_pod(3, "shop-0", "mailer");
	start_in_pod(4, "shop-1", NULL);
	assert_series("processes", SHOP ",namespace=\"eu\",pod=\"shop-0\",container=\"app\"} 2");
	assert_series("processes", SHOP ",namespace=\"eu\",pod=\"shop-0\",container=\"mailer\"} 1");
	assert_series("processes", SHOP ",namespace=\"eu\",pod=\"shop-1\"} 1");
	for (pid_t pid = 5; pid < 5 + METRICS_CONTAINERS_MAX; pid++) {
		char *pod = must_format("shop-%d", pid);

		start_in_pod(pid, pod, "app");
		free(pod);
	}
	start_process(1000, "shop");
	assert_series("processes", "service=\"(other)\"} 3");
	assert_series("processes", SHOP "} 1");
}

static void send_blind(uint64_t end_ms, pid_t pid, uint64_t ms)
{
	send_at(end_ms, pid,
		(struct event){ .kind = EVENT_BLIND,
				.blind = { BLIND_ENGINE_GAP, ms * NS_PER_MS } });
}

static void blind_time_counts_once_and_for_whom_it_may_concern(void **state)
{
	(void)state;
	start_process(10, "shop");
	start_process(11, "shop");
	start_process(20, "jobs");
	send_blind(2000, 10, 1000);
	send_blind(2500, 11, 1000);
	send_blind(500, 10, 250);
	assert_series("blind_seconds_total", SHOP "} 1.750000");
	assert_series("blind_seconds_total", "service=\"jobs\"} 0.000000");
	send_blind(9000, 99, 2000);
	assert_series("blind_seconds_total", "service=\"jobs\"} 2.000000");
	send_at(10000, 0, (struct event){ .kind = EVENT_WATERMARK });
	send_at(10500, 20, (struct event){ .kind = EVENT_LOSS, .lost_cnt = 1 });
	assert_series("blind_seconds_total", "service=\"jobs\"} 2.500000");
	assert_series("blind_seconds_total", SHOP "} 3.750000");
}

static void exits_are_judged_as_in_a_report(void **state)
{
	const struct exit_event exits[] = { { EXIT_REASON_SIGNAL, SIGABRT },
					    { EXIT_REASON_SIGNAL, SIGKILL },
					    { EXIT_REASON_SIGNAL, SIGTERM },
					    { EXIT_REASON_CODE, 1 },
					    { EXIT_REASON_CODE, 0 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
		start_process(10, "shop");
		send_at(0, 10, (struct event){ .kind = EVENT_PROCESS_EXIT, .exit = exits[i] });
	}
	assert_series("crashes_total", SHOP "} 2");
	assert_series("failed_exits_total", SHOP "} 1");
}

static void an_unread_heap_is_not_an_empty_one(void **state)
{
	(void)state;
	start_process(10, "shop");

	char *text = scrape(START_NS);

	assert_null(strstr(text, "heap_used_max_ratio{"));
	free(text);
}

static void a_name_cannot_leave_its_label(void **state)
{
	(void)state;
	start_process(10, "a\"} 1\nb\\\x1b[2J\xff");
	assert_series("processes", "service=\"a\\\"} 1\\nb\\\\\\\\x1b[2J\xef\xbf\xbd\"} 1");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(a_stall_counts_once_and_outlives_its_process),
		TEST(gauges_tell_of_the_worst_loop),
		TEST(a_finding_that_is_no_stall_counts_while_it_lasts),
		TEST(a_shared_cgroup_counts_once_and_only_while_watched),
		TEST(requests_calls_and_pools_have_bounded_series),
		TEST(services_are_bounded_and_give_up_their_places),
		TEST(each_container_has_series_of_its_own),
		TEST(blind_time_counts_once_and_for_whom_it_may_concern),
		TEST(exits_are_judged_as_in_a_report),
		TEST(an_unread_heap_is_not_an_empty_one),
		TEST(a_name_cannot_leave_its_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
