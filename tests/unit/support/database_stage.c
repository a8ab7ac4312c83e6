#include "tests/unit/support/database_stage.h"

#include <assert.h>
#include <string.h>
#include <unistr.h>

struct database_stage stage_open(const struct protocol *protocol)
{
	return (struct database_stage){ .session = { protocol, &protocol->outbound,
						     must_calloc(1, protocol->outbound.state_sz),
						     true } };
}

static void note(struct database_stage *stage, char *text)
{
	bytes_put(&stage->log, text, strlen(text));
	bytes_put(&stage->log, "; ", 2);
	free(text);
}

static void take_call(struct database_stage *stage, struct wire_message message)
{
	static const char *const roles[] = { "",	   " (fetch)", " (wait)", " (transaction)",
					     " (prepare)", " (upkeep)" };
	const struct database_call *call = message.call;
	struct staged_call *staged = array_push(&stage->calls);
	size_t sz = strlen(call->statement);

	assert(message.id == stage->calls.cnt);
	assert(sz && sz < STATEMENT_SZ && !u8_check((const uint8_t *)call->statement, sz));
	for (size_t i = 0; i < sz; i++)
		assert((uint8_t)call->statement[i] >= ' ');
	memcpy(staged->statement, call->statement, sz);
	staged->role = call->role;
	staged->is_over = call->has_no_reply;
	note(stage, must_format("%s%s%s", call->statement, roles[call->role],
				call->has_no_reply ? " (no reply)" : ""));
}

static void take_reply(struct database_stage *stage, struct wire_message message)
{
	static const char *const outcomes[] = { "ok", "error", "unseen" };
	const struct database_reply *reply = message.reply;

	if (message.id) {
		stage->calls.items[message.id - 1].is_over = true;
		stage->calls.items[message.id - 1].reply = *reply;
	}
	note(stage, must_format("%d %s%s%s%s%s", (int)message.id, outcomes[reply->outcome],
				*reply->error ? " " : "", reply->error,
				reply->session == SESSION_IN_TRANSACTION ? " in transaction"
				: reply->session == SESSION_LISTENING	 ? " listening"
									 : "",
				reply->was_fetch ? " fetched" : ""));
}

static void take_step(struct database_stage *stage, enum stage_side side,
		      struct wire_message message)
{
	if (message.id && message.step != MESSAGE_HEAD)
		assert(message.id <= stage->calls.cnt &&
		       !stage->calls.items[message.id - 1].is_over);
	stage->is_unreadable = message.step == MESSAGE_MALFORMED;
	if (stage->is_unreadable)
		note(stage, must_strdup("unreadable"));
	else if (side == CLIENT && message.step == MESSAGE_UNSEEN)
		note(stage, must_strdup("missed"));
	else if (side == CLIENT && message.step == MESSAGE_HEAD)
		take_call(stage, message);
	else if (side == SERVER && message.step == MESSAGE_END)
		take_reply(stage, message);
	else
		assert(message.step == MESSAGE_PART && message.id);
}

void stage_feed(struct database_stage *stage, enum stage_side side, const void *bytes, size_t sz)
{
	const struct protocol_reader *reader = stage->session.reader;
	size_t head_sz = MIN(stage->head_sz ?: sz, sz), tail_sz = MIN(stage->tail_sz, sz - head_sz);
	struct wire_message message;

	if (!sz)
		return;

	/* Of the exact size, so that the sanitizer sees a read beyond it. */
	char *copy = must_calloc(1, head_sz + tail_sz);
	struct wire_bytes input = { copy, head_sz, sz, .tail_sz = tail_sz };

	memcpy(copy, bytes, head_sz);
	memcpy(copy + head_sz, (const char *)bytes + sz - tail_sz, tail_sz);
	while (!stage->is_unreadable &&
	       (message = (side == CLIENT ? reader->next_request
					  : reader->next_response)(stage->session.state, &input))
		       .step)
		take_step(stage, side, message);
	assert(stage->is_unreadable || !input.sz);
	free(copy);
}

const char *stage_take_log(struct database_stage *stage)
{
	bytes_put(&stage->log, "", 1);
	stage->log.cnt = 0;
	return (const char *)stage->log.items;
}

void stage_close(struct database_stage *stage)
{
	protocol_end(&stage->session);
	array_free(&stage->calls);
	array_free(&stage->log);
}
