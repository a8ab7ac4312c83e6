/*
 * Redis, in RESP2 and RESP3. Each command is a call. Nothing in a key says which part is fixed and
 * which is a user's name, so a shape has a key's first word only if that is in a list of common
 * ones.
 */
#include <ctype.h>
#include <stdio.h>

#include "core/memory.h"
#include "core/text.h"
#include "userspace/requests/protocols/call_queue.h"
#include "userspace/requests/protocols/resp.h"
#include "userspace/requests/protocols/table.h"

#define KEY_SEPARATORS ":/|._-"
#define SCRIPT_KEY_AT 3
/* As in XREADGROUP GROUP g c COUNT n BLOCK */
#define STREAM_OPTIONS_MAX 10

enum command_kind {
	KIND_ORDINARY,
	KIND_BEGINS, /* a transaction */
	KIND_ENDS, /* a transaction, or a subscription too */
	KIND_SUBSCRIBES, /* or unsubscribes */
	KIND_PINGS,
	KIND_MONITORS,
	KIND_UNREADABLE, /* replies no longer follow the commands */
};

enum arguments {
	HAS_KEY,
	HAS_NO_KEY,
	HAS_SUBCOMMAND,
	HAS_SCRIPT, /* and the number of keys, and then those */
	HAS_STREAM_OPTIONS,
};

/* A command that is not here is a query whose first argument is a key. */
static const struct commands {
	const char *list;
	enum call_role role;
	enum arguments arguments;
	enum command_kind kind;
} commands[] = {
	{ " BLPOP BRPOP BRPOPLPUSH BLMOVE BZPOPMIN BZPOPMAX ", ROLE_WAIT, HAS_KEY, KIND_ORDINARY },
	{ " BLMPOP BZMPOP WAIT WAITAOF ", ROLE_WAIT, HAS_NO_KEY, KIND_ORDINARY },
	{ " XREAD XREADGROUP ", ROLE_QUERY, HAS_STREAM_OPTIONS, KIND_ORDINARY },
	{ " EVAL EVALSHA EVAL_RO EVALSHA_RO FCALL FCALL_RO ", ROLE_QUERY, HAS_SCRIPT,
	  KIND_ORDINARY },
	{ " DBSIZE FLUSHDB FLUSHALL RANDOMKEY TIME SAVE BGSAVE ", ROLE_QUERY, HAS_NO_KEY,
	  KIND_ORDINARY },
	{ " XINFO XGROUP OBJECT MEMORY PUBSUB ", ROLE_QUERY, HAS_SUBCOMMAND, KIND_ORDINARY },
	{ " SCAN ", ROLE_FETCH, HAS_NO_KEY, KIND_ORDINARY },
	{ " HSCAN SSCAN ZSCAN ", ROLE_FETCH, HAS_KEY, KIND_ORDINARY },
	{ " MULTI ", ROLE_TRANSACTION, HAS_NO_KEY, KIND_BEGINS },
	{ " EXEC DISCARD ", ROLE_TRANSACTION, HAS_NO_KEY, KIND_ENDS },
	{ " WATCH UNWATCH ", ROLE_TRANSACTION, HAS_NO_KEY, KIND_ORDINARY },
	{ " SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE ", ROLE_WAIT,
	  HAS_NO_KEY, KIND_SUBSCRIBES },
	{ " MONITOR ", ROLE_WAIT, HAS_NO_KEY, KIND_MONITORS },
	{ " PING QUIT ", ROLE_UPKEEP, HAS_NO_KEY, KIND_PINGS },
	{ " RESET ", ROLE_UPKEEP, HAS_NO_KEY, KIND_ENDS },
	{ " AUTH HELLO SELECT INFO ECHO ROLE READONLY READWRITE ASKING ", ROLE_UPKEEP, HAS_NO_KEY,
	  KIND_ORDINARY },
	{ " CLIENT CLUSTER CONFIG COMMAND SCRIPT FUNCTION SENTINEL ACL ", ROLE_UPKEEP,
	  HAS_SUBCOMMAND, KIND_ORDINARY },
	{ " SYNC PSYNC REPLCONF ", ROLE_UPKEEP, HAS_NO_KEY, KIND_UNREADABLE },
};

static const struct commands other_commands = { "", ROLE_QUERY, HAS_KEY, KIND_ORDINARY };

static const char subcommands[] = " SETNAME SETINFO ID INFO LIST KILL TRACKING REPLY SLOTS SHARDS "
				  "NODES GET SET LOAD EXISTS FLUSH"
				  " CREATE DESTROY STREAM GROUPS CONSUMERS USAGE CHANNELS NUMSUB ";

/* Also in the plural. */
static const char key_words[] =
	" account api app article auth balance book bq bull cache cart category channel chat "
	"comment"
	" config count counter customer data device doc document event feature feed file flag game "
	"group"
	" inventory invoice item job key keyv leaderboard limit list lock log member message metric"
	" notification order org page payment permission player post presence price product profile"
	" project query queue rate ratelimit result rl rlflx role room score search sess session "
	"setting"
	" socket stat state status stock store stream tag task team tenant token topic user view "
	"worker ";

/* A script can make up any other. */
static const char error_codes[] = " ERR WRONGTYPE MOVED ASK TRYAGAIN CROSSSLOT CLUSTERDOWN "
				  "NOSCRIPT BUSY BUSYKEY BUSYGROUP NOGROUP"
				  " LOADING READONLY OOM MISCONF MASTERDOWN NOREPLICAS NOAUTH "
				  "WRONGPASS NOPERM NOPROTO EXECABORT"
				  " UNBLOCKED ";

struct redis {
	struct call_queue calls;
	struct resp_stream requests, replies;
	bool is_in_step; /* the requests are */
	const struct commands *command; /* being read, until it is announced */
	struct resp_value outermost; /* of the reply being read */
	bool is_event, is_confirmation; /* it looks like a subscription's */
};

static bool is_among(const struct resp_value *value, const char *list)
{
	return word_is_among(value->text, value->text_sz, list);
}

/* Gives whether it may be a command's name, such as "JSON.GET". */
static bool capitalise(struct resp_value *value)
{
	bool is_name = value->text_sz && value->text_sz == (size_t)value->number;

	for (size_t i = 0; i < value->text_sz; i++) {
		unsigned char byte = (unsigned char)value->text[i];

		is_name &= byte < 0x80 && (isalpha(byte) || byte == '.' || byte == '_');
		value->text[i] = (char)toupper(byte);
	}
	return is_name;
}

static void take_verb(struct redis *redis, struct resp_value *verb)
{
	bool is_name = capitalise(verb);

	redis->command = &other_commands;
	for (size_t i = 0; is_name && i < ARRAY_SIZE(commands); i++)
		if (is_among(verb, commands[i].list))
			redis->command = &commands[i];
	shape_set(&redis->calls.shape, is_name ? "" : "command", redis->command->role, !is_name);
	if (is_name)
		shape_put_part(&redis->calls.shape, verb->text, verb->text_sz);
}

static void put_key(struct shape *shape, const struct resp_value *key)
{
	size_t sz = 0;

	while (sz < key->text_sz && key->text[sz] >= 'a' && key->text[sz] <= 'z')
		sz++;

	bool is_known = sz && sz < key->text_sz && key->text[sz] &&
			strchr(KEY_SEPARATORS, key->text[sz]) &&
			(word_is_among(key->text, sz, key_words) ||
			 (key->text[sz - 1] == 's' && word_is_among(key->text, sz - 1, key_words)));

	shape_put(shape, " ");
	shape_put_part(shape, key->text, is_known ? sz + 1 : 0);
	shape_put(shape, SHAPE_VALUE);
	shape->is_vague |= !is_known;
}

/* `position` is 1 for the first. Gives whether the shape is complete. */
static bool take_argument(struct redis *redis, struct resp_value *argument, uint64_t position)
{
	struct shape *shape = &redis->calls.shape;

	switch (redis->command->arguments) {
	case HAS_KEY:
		put_key(shape, argument);
		return true;
	case HAS_SUBCOMMAND:
		if (capitalise(argument) && is_among(argument, subcommands)) {
			shape_put(shape, " ");
			shape_put_part(shape, argument->text, argument->text_sz);
		}
		return true;
	case HAS_SCRIPT:
		shape->is_vague = true;
		if (position == SCRIPT_KEY_AT)
			put_key(shape, argument);
		return position == SCRIPT_KEY_AT ||
		       (position == SCRIPT_KEY_AT - 1 && is_among(argument, " 0 "));
	case HAS_STREAM_OPTIONS:
		shape->is_vague = true;
		capitalise(argument);
		if (is_among(argument, " BLOCK ")) {
			shape_put(shape, " BLOCK");
			shape->role = ROLE_WAIT;
		}
		return shape->role == ROLE_WAIT || position == STREAM_OPTIONS_MAX;
	default:
		return true;
	}
}

static struct wire_message announce(struct redis *redis)
{
	enum command_kind kind = redis->command->kind;

	redis->command = NULL;
	if (kind == KIND_UNREADABLE || text_equals(redis->calls.shape.text, "CLIENT REPLY"))
		return UNREADABLE;
	return call_queue_begin(&redis->calls, kind, 0);
}

static struct wire_message take_request_value(struct redis *redis, struct resp_value *value)
{
	if (value->type != (value->index ? '$' : '*') || value->number < !value->index)
		return UNREADABLE;
	if (value->index == 1)
		take_verb(redis, value);
	if (!redis->command)
		return (struct wire_message){ 0 };

	bool is_complete = value->index > 1 ? take_argument(redis, value, value->index - 1)
					    : redis->command->arguments == HAS_NO_KEY;

	return is_complete || value->is_last ? announce(redis) : (struct wire_message){ 0 };
}

static struct wire_message lose_requests(struct redis *redis, struct wire_bytes *input)
{
	if (redis->command) {
		redis->calls.shape.is_vague = true;
		return announce(redis);
	}
	redis->is_in_step = false;
	redis->requests = (struct resp_stream){ 0 };
	wire_skip(input, input->sz);
	return (struct wire_message){ .step = MESSAGE_UNSEEN };
}

static struct wire_message read_request(struct redis *redis, struct wire_bytes *input)
{
	redis->is_in_step = redis->is_in_step || wire_starts(input, starts_redis);
	switch (redis->is_in_step ? resp_next(&redis->requests, input) : RESP_IN_HOLE) {
	case RESP_VALUE:
		return take_request_value(redis, &redis->requests.value);
	case RESP_IN_HOLE:
		return lose_requests(redis, input);
	case RESP_INVALID:
		return UNREADABLE;
	default:
		return (struct wire_message){ 0 };
	}
}

static struct wire_message next_request(void *state, struct wire_bytes *input)
{
	struct redis *redis = state;
	struct wire_message message = { 0 };

	wire_skip(input, 0);
	/* The last write ended in a command that has been announced. */
	if (input->sz && !input->begun && redis->requests.given_cnt > 1 && !redis->command)
		message = call_queue_continue(&redis->calls);
	input->begun = true;
	while (input->sz && !message.step)
		message = read_request(redis, input);
	return message;
}

static void take_error(struct call_queue *calls, const struct resp_value *error)
{
	char code[ERROR_CODE_SZ] = "";
	size_t sz = 0;

	while (sz < error->text_sz && error->text[sz] != ' ' && error->text[sz] != '\r')
		sz++;
	if (word_is_among(error->text, sz, error_codes))
		snprintf(code, sizeof(code), "%.*s", (int)sz, error->text);
	call_queue_fail(calls, code);
}

/* In RESP2 a push is an array like any other, but a subscriber can send few commands. */
static bool is_push(const struct redis *redis)
{
	const struct open_call *oldest = call_queue_at(&redis->calls, 0);
	bool may_be_subscribed =
		!oldest || oldest->kind == KIND_SUBSCRIBES || oldest->kind == KIND_PINGS;

	return redis->outermost.type == '>' ||
	       (redis->outermost.type == '*' && (redis->is_event || redis->is_confirmation) &&
		may_be_subscribed);
}

/* The first confirmation ends a command for several channels. Each ends in how many are left. */
static struct wire_message end_push(struct redis *redis, const struct resp_value *last)
{
	struct call_queue *calls = &redis->calls;
	const struct open_call *oldest = call_queue_at(calls, 0);

	if (redis->is_event || redis->is_confirmation)
		calls->session = redis->is_event || last->number ? SESSION_LISTENING : SESSION_IDLE;
	if (redis->is_confirmation && oldest && oldest->kind == KIND_SUBSCRIBES)
		return call_queue_end(calls);
	calls->reply.sz = 0;
	calls->has_part = false;
	return (struct wire_message){ 0 };
}

static struct wire_message end_reply(struct redis *redis)
{
	struct call_queue *calls = &redis->calls;
	const struct open_call *oldest = call_queue_at(calls, 0);
	enum command_kind kind = oldest ? oldest->kind : KIND_ORDINARY;
	const struct resp_value *reply = &redis->outermost;

	if (reply->type == '-' || reply->type == '!')
		take_error(calls, reply);
	else if (kind == KIND_BEGINS || (reply->type == '+' && is_among(reply, " QUEUED\r ")))
		calls->session = SESSION_IN_TRANSACTION;
	else if (kind == KIND_MONITORS)
		calls->session = SESSION_LISTENING;
	if (kind == KIND_ENDS || (calls->session == SESSION_UNKNOWN && kind != KIND_PINGS))
		calls->session = SESSION_IDLE;
	return call_queue_end(calls);
}

static struct wire_message take_reply_value(struct redis *redis, const struct resp_value *value)
{
	if (!value->index) {
		redis->outermost = *value;
		redis->is_event = redis->is_confirmation = false;
	} else if (value->index == 1 && redis->outermost.number >= 3 &&
		   redis->outermost.number <= 4) {
		redis->is_event = is_among(value, " message pmessage smessage ");
		redis->is_confirmation = is_among(
			value,
			" subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe ");
	}
	if (!value->is_last)
		return (struct wire_message){ 0 };
	return is_push(redis) ? end_push(redis, value) : end_reply(redis);
}

/* Redis makes a whole reply before it sends any of it, so one that runs into a hole is timed well.
 */
static struct wire_message lose_replies(struct redis *redis, struct wire_bytes *input,
					enum resp_step why)
{
	struct wire_message message = { 0 };
	bool is_nonsense = why == RESP_INVALID && input->copied_sz == input->sz;

	redis->calls.reply.sz += input->sz;
	if (why == RESP_IN_HOLE && redis->replies.given_cnt && !is_push(redis))
		message = end_reply(redis);
	call_queue_abandon(&redis->calls, is_nonsense);
	redis->replies = (struct resp_stream){ 0 };
	wire_skip(input, input->sz);
	return message;
}

static struct wire_message next_reply(void *state, struct wire_bytes *input)
{
	struct redis *redis = state;
	struct wire_message message;

	while (!(message = call_queue_due(&redis->calls, input)).step && input->sz) {
		size_t sz = input->sz;
		enum resp_step step = resp_next(&redis->replies, input);

		redis->calls.reply.sz += sz - input->sz;
		redis->calls.has_part = true;
		if (step == RESP_VALUE)
			message = take_reply_value(redis, &redis->replies.value);
		else if (step)
			message = lose_replies(redis, input, step);
		if (message.step)
			break;
	}
	return message;
}

static void release(void *state)
{
	call_queue_release(&((struct redis *)state)->calls);
}

const struct protocol redis_protocol = {
	.outbound = { sizeof(struct redis), next_request, next_reply, NULL },
	.answers_in_order = true,
	.slow_kind = SLOW_IO_REPLY,
	.database = "redis",
	.release = release,
};
