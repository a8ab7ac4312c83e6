#include "userspace/server/listener.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"
#include "tests/unit/support/unit.h"

#define LARGE_SZ (16 * MIB)

static sem_t entered, released;

static int answer(void *context, struct exchange *exchange)
{
	const char *path = exchange_path(exchange), *name = exchange_parameter(exchange, "name");

	(void)context;
	if (text_equals(path, "/held")) {
		sem_post(&entered);
		sem_wait(&released);
	}
	if (text_equals(path, "/large"))
		fprintf(exchange_body(exchange), "%*s", (int)LARGE_SZ, "");
	fprintf(exchange_body(exchange), "<%s %s>", path, name ? name : "-");
	return 200;
}

static int start(void **state)
{
	struct listen_address address;
	struct diag d;

	signal(SIGPIPE, SIG_IGN);
	sem_init(&entered, 0, 0);
	sem_init(&released, 0, 0);
	return listen_address_parse("--listen", "0", &address, &d) ||
	       listener_open(&address, (struct request_handler){ answer, NULL },
			     (struct listener **)state, &d);
}

static int stop(void **state)
{
	listener_free(*state);
	return 0;
}

static int send_text(const struct listener *listener, const char *text)
{
	const struct listen_address *address = listener_address(listener);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(fd, &address->any, sizeof(address->v4)), 0);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	return fd;
}

static void expect_reply(int fd, const char *status, const char *ending)
{
	char reply[1024] = "";

	assert_true(recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) > 0);
	if (!text_starts_with(reply + strlen("HTTP/1.1 "), status) ||
	    !text_equals(reply + strlen(reply) - strlen(ending), ending))
		fail_msg("expected %s and '%s', but got %s", status, ending, reply);
	close(fd);
}

static void addresses_are_loopback_unless_told(void **state)
{
	static const struct {
		const char *given, *meant;
		bool loopback;
	} cases[] = {
		{ "80", "127.0.0.1:80", true },		{ ":0", "127.0.0.1:0", true },
		{ "localhost:9", "127.0.0.1:9", true }, { "[::1]:65535", "[::1]:65535", true },
		{ "0.0.0.0:1", "0.0.0.0:1", false },	{ "[::]:1", "[::]:1", false },
	};
	static const char *const bad[] = { "",	     ":",	   "65536", "-1",    "1.2.3.4",
					   "::1:80", "example:80", "[::1]", "[]:80", "80 " };
	struct listen_address address;
	struct diag d;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(listen_address_parse("-l", cases[i].given, &address, &d), 0);

		struct address_text meant = listen_address_text(&address);

		assert_string_equal(meant.text, cases[i].meant);
		assert_int_equal(listen_address_is_loopback(&address), cases[i].loopback);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(listen_address_parse("-l", bad[i], &address, &d), -EINVAL);
}

static void only_sound_requests_reach_the_handler(void **state)
{
	static const char *const cases[][3] = {
		{ "GET /a?name=b%20c HTTP/1.1\r\n\r\n", "200", "</a b c>" },
		{ "HEAD /a HTTP/1.1\r\n\r\n", "200", "\r\n\r\n" },
		{ "POST /a HTTP/1.1\r\nContent-Length: 1\r\n\r\nx", "405", "answered\n" },
		{ "GET /a?name HTTP/1.1\r\n\r\n", "400", "pairs\n" },
		{ "GET /a?name=b%00c HTTP/1.1\r\n\r\n", "400", "pairs\n" },
		{ "nonsense\r\n\r\n", "400", "" },
	};
	char *large = must_format("GET / HTTP/1.1\r\nA: %020000d\r\n\r\n", 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_reply(send_text(*state, cases[i][0]), cases[i][1], cases[i][2]);
	expect_reply(send_text(*state, large), "4", "");
	free(large);
}

static void slow_clients_and_handlers_hold_up_no_other(void **state)
{
	int held = send_text(*state, "GET /held HTTP/1.1\r\n\r\n");
	int unread = send_text(*state, "GET /large HTTP/1.1\r\n\r\n");
	int silent[2 * LISTENER_CONNECTIONS_MAX];
	char byte;

	sem_wait(&entered);
	assert_int_equal(read(unread, &byte, 1), 1);
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		silent[i] = send_text(*state, "GET /");
	expect_reply(send_text(*state, "GET /a HTTP/1.1\r\n\r\n"), "200", "</a ->");
	assert_true(recv(silent[0], &byte, 1, MSG_DONTWAIT) == 0 || errno == ECONNRESET);
	sem_post(&released);
	expect_reply(held, "200", "</held ->");
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		close(silent[i]);
	close(unread);
}

static void a_port_in_use_is_refused(void **state)
{
	struct listener *second;
	struct diag d;

	assert_int_equal(listener_open(listener_address(*state),
				       (struct request_handler){ answer, NULL }, &second, &d),
			 -EADDRINUSE);
	assert_non_null(strstr(d.message, "give another port"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_loopback_unless_told),
		cmocka_unit_test(only_sound_requests_reach_the_handler),
		cmocka_unit_test(slow_clients_and_handlers_hold_up_no_other),
		cmocka_unit_test(a_port_in_use_is_refused),
	};

	return cmocka_run_group_tests(tests, start, stop);
}
