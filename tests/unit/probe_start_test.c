/* When the wait for the probe's start ends, against a real Node in a network of its own. */
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cdp/fields.h"
#include "cdp/probe.h"
#include "cdp/targets.h"
#include "core/text.h"
#include "tests/unit/support/official_node.h"
#include "tests/unit/support/unit.h"

#define FOR_EVER_NS (1000000 * NS_PER_S)
#define SAY_READY "require('fs').writeSync(1, '.');"

static void enter_own_network(void)
{
	struct ifreq loopback = { .ifr_name = "lo" };

	if (unshare(CLONE_NEWNET)) {
		print_message("a network namespace needs root\n");
		skip();
	}

	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	loopback.ifr_flags = IFF_UP;
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	close(fd);
}

static void note_start(void *context, const cJSON *record)
{
	*(bool *)context |= text_equals(field_text(record, "type"), "started");
}

static bool has_started_after_wait(const char *version, const char *script)
{
	const char *args[] = { "--inspect", "--inspect-publish-uid=http", "-e", script, NULL };
	struct cdp_address address = { "127.0.0.1", 9229, -1 };
	struct probe_settings settings = { .io_threshold_ns = NS_PER_S };
	struct cdp_session *session;
	cdp_targets targets = { 0 };
	bool has_started = false;
	struct diag d;

	enter_own_network();

	struct node_child node = official_node_start(version, args);

	assert_int_equal(fgetc(node.output), '.');
	assert_int_equal(cdp_targets_fetch(&address, &targets, &d), 0);
	assert_int_equal(cdp_connect(&address, targets.items, &session, &d), 0);

	struct probe *probe = probe_inject(session, &settings,
					   (struct probe_listener){ note_start, &has_started });

	assert_int_equal(probe_await_start(probe, FOR_EVER_NS, &d), 0);
	assert_null(probe_failure(probe));
	official_node_kill(&node);
	probe_free(probe);
	cdp_session_free(session);
	array_free(&targets);
	return has_started;
}

static void waits_for_a_loop_that_turns(void **state)
{
	assert_true(has_started_after_wait(
		*state, "setInterval(() => {}, 1e6); setImmediate(() => {" SAY_READY "})"));
}

static void does_not_wait_for_a_stall(void **state)
{
	assert_false(
		has_started_after_wait(*state, "setImmediate(() => {" SAY_READY "for (;;); })"));
}

static int test_version(char *version)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(waits_for_a_loop_that_turns, version),
		cmocka_unit_test_prestate(does_not_wait_for_a_stall, version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return official_node_each(test_version) != 0;
}
