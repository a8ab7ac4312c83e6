#include "userspace/server/otlp/sender.h"

#include <errno.h>
#include <sys/random.h>
#include <utlist.h>

#include "core/text_stream.h"
#include "userspace/report/otlp/batch.h"
#include "userspace/report/render.h"
#include "userspace/report/wording/format.h"
#include "userspace/server/monitor.h"
#include "userspace/server/otlp/client.h"

#define QUEUE_MAX_SZ (4 * MIB)
/* Well under the 1 MiB at which proxies often refuse a body. */
#define BATCH_MAX_SZ (512 * KIB)
#define BATCH_RECORDS_MAX 512
#define BATCH_DELAY_NS NS_PER_S
#define BACKOFF_FIRST_NS (500 * NS_PER_MS)
#define BACKOFF_MAX_NS (30 * NS_PER_S)
#define PATIENCE_NS (300 * NS_PER_S)

struct queued_batch {
	struct queued_batch *prev, *next;
	struct otlp_batch batch;
	uint64_t due_ns; /* 0: it takes no more records */
};

struct otlp_sender {
	struct otlp_endpoint endpoint;
	bool is_live;
	pthread_t thread;
	struct otlp_client *client; /* the thread's own */

	struct monitor monitor; /* guards this group */
	struct queued_batch *queue; /* the first stays in it while it is being sent */
	size_t queued_sz;
	struct otlp_counts counts;
	struct diag problem;
	bool is_retrying; /* after that problem, which a success then makes moot */
	uint64_t paused_until_ns; /* by Retry-After */
	uint64_t deadline_ns; /* 0 until it is closed */
	bool has_given_up, has_ended;
};

static bool is_full(const struct otlp_sender *sender)
{
	return sender->queued_sz >= QUEUE_MAX_SZ;
}

bool otlp_sender_make_room(struct otlp_sender *sender, size_t cnt)
{
	monitor_enter(&sender->monitor);
	while (!sender->is_live && is_full(sender) && !sender->has_given_up)
		monitor_wait(&sender->monitor);

	bool has_room = !is_full(sender) && !sender->has_given_up;

	if (!has_room)
		sender->counts
			.dropped_cnt[sender->has_given_up ? DROP_UNDELIVERED : DROP_QUEUE_FULL] +=
			cnt;
	monitor_leave(&sender->monitor);
	return has_room;
}

void otlp_sender_add(struct otlp_sender *sender, const byte_list *resource, byte_list record)
{
	monitor_enter(&sender->monitor);

	struct queued_batch *last = sender->queue ? sender->queue->prev : NULL;

	if (!last || !last->due_ns) {
		last = must_new(struct queued_batch, .due_ns = clock_now_ns() + BATCH_DELAY_NS);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a head has a prev */
		DL_APPEND(sender->queue, last);
		monitor_notify(&sender->monitor);
	}
	sender->queued_sz -= last->batch.sz;
	otlp_batch_add(&last->batch, resource, record);
	sender->queued_sz += last->batch.sz;
	sender->counts.queued_cnt++;
	if (last->batch.sz >= BATCH_MAX_SZ || last->batch.record_cnt >= BATCH_RECORDS_MAX) {
		last->due_ns = 0;
		monitor_notify(&sender->monitor);
	}
	monitor_leave(&sender->monitor);
}

static byte_list body_of(const struct otlp_endpoint *endpoint, const struct otlp_batch *batch)
{
	byte_list request = otlp_batch_request(batch, endpoint->signal, endpoint->encoding);

	if (!endpoint->is_gzipped)
		return request;

	char *bytes;
	size_t sz;
	FILE *packed = must_open_text(&bytes, &sz), *gzip = gzip_stream_open(packed, false);

	fwrite(request.items, 1, request.cnt, gzip);
	fclose(gzip);
	must_close_text(packed);
	array_free(&request);
	return (byte_list){ (uint8_t *)bytes, sz, sz };
}

/* From half of it to all, so that a fleet does not come back at once. */
static uint64_t with_jitter(uint64_t ns)
{
	uint64_t chance = clock_now_ns();

	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		chance = fingerprint_word(0, chance);
	return ns - chance % (ns / 2);
}

/*
 * The functions from here to run_sender() are called within the monitor.
 *
 * Waits for the next try. False if that would come too late. The close cuts one backoff short, for
 * a last try, but not the pause that the collector has asked for.
 */
static bool await_try(struct otlp_sender *sender, uint64_t try_ns)
{
	bool was_closed = sender->deadline_ns;

	for (;;) {
		uint64_t at_ns =
			MAX(sender->is_live && sender->deadline_ns && !was_closed ? 0 : try_ns,
			    sender->paused_until_ns);

		if (sender->has_given_up ||
		    (sender->deadline_ns && MAX(at_ns, clock_now_ns()) >= sender->deadline_ns))
			return false;
		if (clock_now_ns() >= at_ns)
			return true;
		monitor_wait_until(&sender->monitor, at_ns);
	}
}

static void note_problem(struct otlp_sender *sender, const struct post_result *result)
{
	const struct otlp_reply *reply = &result->reply;
	const char *url = sender->endpoint.shown;

	if (sender->is_retrying)
		sender->problem.message[0] = '\0';
	sender->is_retrying = result->outcome == POST_FAILED;
	if (result->outcome != POST_ACCEPTED)
		diag_fail(&sender->problem, 0, "cannot send to %.120s: %s", url,
			  result->problem.message);
	else if (reply->rejected_cnt)
		diag_fail(&sender->problem, 0, "%.120s rejected a part of a batch: %s", url,
			  reply->message[0] ? reply->message : "it gave no reason");
	else if (reply->message[0])
		diag_fail(&sender->problem, 0, "%.120s took a batch, but says: %s", url,
			  reply->message);
}

/* Somebody waits for a recording to be sent, so only a collector that answers gets long. */
static uint64_t patience_ns(const struct otlp_sender *sender, const struct post_result *result)
{
	return sender->is_live || result->retry_after_ns ? PATIENCE_NS
							 : sender->endpoint.timeout_ns;
}

static struct post_result deliver(struct otlp_sender *sender, const struct otlp_batch *batch)
{
	struct post_result result = { .outcome = POST_FAILED };
	uint64_t backoff_ns = BACKOFF_FIRST_NS, first_ns = 0;
	byte_list body = { 0 };

	for (uint64_t try_ns = 0; await_try(sender, try_ns);) {
		monitor_leave(&sender->monitor);
		if (!first_ns) {
			first_ns = clock_now_ns();
			body = body_of(&sender->endpoint, batch);
		}
		result = otlp_client_post(sender->client, &body);
		monitor_enter(&sender->monitor);
		note_problem(sender, &result);
		if (result.outcome != POST_FAILED)
			break;
		sender->paused_until_ns = clock_now_ns() + result.retry_after_ns;
		try_ns = clock_now_ns() + with_jitter(backoff_ns);
		backoff_ns = MIN(2 * backoff_ns, BACKOFF_MAX_NS);
		if (MAX(try_ns, sender->paused_until_ns) > first_ns + patience_ns(sender, &result))
			break;
	}
	sender->is_retrying = false;
	array_free(&body);
	return result;
}

static void count_batch(struct otlp_counts *counts, const struct post_result *result, uint64_t cnt)
{
	uint64_t dropped_cnt =
		result->outcome == POST_ACCEPTED ? MIN(result->reply.rejected_cnt, cnt) : cnt;

	/* The exit has counted it already. */
	if (counts->queued_cnt < cnt)
		return;
	counts->queued_cnt -= cnt;
	counts->sent_cnt += cnt - dropped_cnt;
	counts->dropped_cnt[result->outcome == POST_FAILED ? DROP_UNDELIVERED : DROP_REJECTED] +=
		dropped_cnt;
}

static void send_first(struct otlp_sender *sender)
{
	struct queued_batch *first = sender->queue;

	first->due_ns = 0;

	struct post_result result = deliver(sender, &first->batch);

	count_batch(&sender->counts, &result, first->batch.record_cnt);
	sender->has_given_up |=
		result.outcome == POST_FAILED && (!sender->is_live || sender->deadline_ns);
	sender->queued_sz -= first->batch.sz;
	DL_DELETE(sender->queue, first);
	otlp_batch_release(&first->batch);
	free(first);
	monitor_notify(&sender->monitor);
}

static void *run_sender(void *argument)
{
	struct otlp_sender *sender = argument;

	monitor_enter(&sender->monitor);
	while (sender->queue || !sender->deadline_ns) {
		if (!sender->queue)
			monitor_wait(&sender->monitor);
		else if (!sender->deadline_ns && clock_now_ns() < sender->queue->due_ns)
			monitor_wait_until(&sender->monitor, sender->queue->due_ns);
		else
			send_first(sender);
	}
	sender->has_ended = true;
	monitor_notify(&sender->monitor);
	monitor_leave(&sender->monitor);
	return NULL;
}

static void release(struct otlp_sender *sender)
{
	if (sender->client)
		otlp_client_free(sender->client);
	otlp_endpoint_release(&sender->endpoint);
	free(sender);
}

int otlp_sender_start(struct otlp_endpoint *endpoint, bool is_live, struct otlp_sender **out,
		      struct diag *d)
{
	struct otlp_sender *sender =
		must_new(struct otlp_sender, *endpoint, is_live, .monitor = MONITOR_INITIALIZER,
			 .counts.is_used = true);
	int err = otlp_client_new(&sender->endpoint, &sender->client, d);

	*endpoint = (struct otlp_endpoint){ 0 };
	if (!err && start_thread_without_signals(&sender->thread, run_sender, sender))
		err = diag_fail(d, -EAGAIN,
				"cannot start a thread for --otlp; check the limit on threads");
	if (err)
		release(sender);
	else
		*out = sender;
	return err;
}

struct otlp_counts otlp_sender_counts(struct otlp_sender *sender)
{
	monitor_enter(&sender->monitor);

	struct otlp_counts counts = sender->counts;

	monitor_leave(&sender->monitor);
	return counts;
}

bool otlp_sender_take_problem(struct otlp_sender *sender, struct diag *out)
{
	monitor_enter(&sender->monitor);
	*out = sender->problem;
	sender->problem.message[0] = '\0';
	monitor_leave(&sender->monitor);
	return out->message[0];
}

const char *otlp_sender_url(const struct otlp_sender *sender)
{
	return sender->endpoint.shown;
}

void otlp_sender_close(struct otlp_sender *sender, uint64_t deadline_ns)
{
	monitor_enter(&sender->monitor);
	sender->deadline_ns = deadline_ns;
	monitor_notify(&sender->monitor);
	monitor_leave(&sender->monitor);
}

void otlp_sender_await(struct otlp_sender *sender)
{
	monitor_enter(&sender->monitor);
	while (!sender->has_ended && monitor_wait_until(&sender->monitor, sender->deadline_ns))
		;
	sender->counts.dropped_cnt[DROP_UNDELIVERED] += sender->counts.queued_cnt;
	sender->counts.queued_cnt = 0;
	sender->has_given_up = true;
	monitor_leave(&sender->monitor);
}

void otlp_sender_free(struct otlp_sender *sender)
{
	monitor_enter(&sender->monitor);

	bool has_ended = sender->has_ended;

	monitor_leave(&sender->monitor);
	if (!has_ended) {
		pthread_detach(sender->thread);
		return;
	}
	pthread_join(sender->thread, NULL);
	release(sender);
}
