/*
 * Explains the findings about outgoing calls, and advises on them. In each table, the first row
 * whose condition holds, and whose pattern can be filled, is used. Where none is, the cause's
 * WORDING in cause_wording.c is.
 */
#include "core/text.h"
#include "userspace/report/terminal.h"
#include "userspace/report/wording/wording.h"

#define STATEMENT_COLUMNS_MAX 100

struct call_case {
	enum cause cause;
	struct {
		enum evidence_text key;
		const char *name; /* of a protocol, a package or a kind of pool */
		enum term pool_state;
	} when;
	const char *pattern;
};

/* clang-format off */
#define IF_FILLED { 0 }
#define IF_PROTOCOL(protocol) { EVIDENCE_PROTOCOL, .name = (protocol) }
#define IF_PACKAGE(package) { EVIDENCE_CALLED_PACKAGE, .name = (package) }
#define IF_STATE(state) { .pool_state = (state) }
#define IF_POOL(pool, state) { EVIDENCE_POOL, (pool), (state) }
#define IF_THROUGH(package, state) { EVIDENCE_CALLED_PACKAGE, (package), (state) }
/* clang-format on */

#define THE_POOL "the[ {pool}] pool"
#define WAITS "[ This line waits in {awaits}.]"
#define BUSY_WITH "[, mostly with {statement}][ ({eachMs} each)][, from {caller}]." WAITS
#define IN_TRANSACTION "[ In an open transaction: {idleInTransaction}.]"

static const struct call_case explanations[] = {
	{ CAUSE_SLOW_QUERY, IF_PROTOCOL("redis"),
	  "The wait is for the server[ at {target}], not for Node. Other commands that are slow "
	  "too: {otherStatements}. This one takes longest on average." },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "The server[ at {target}] is slow as a whole: {otherStatements} other statements are "
	  "slow too." },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "Each call brings back {replyBytes}[ from {target}].[ The longest took {longestMs}.]" },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "The wait is for the server[ at {target}], not for Node.[ The longest took "
	  "{longestMs}.][ Connections of this process that were idle in a transaction, and may "
	  "hold its lock: {idleInTransaction}.][ Their last call was {openTransaction}.]" },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_DEADLOCKED),
	  "This is a deadlock: the code that holds the connections of " THE_POOL " waits for "
	  "another one, so none is given back." IN_TRANSACTION
	  "[ This line waits in {awaits} while "
	  "it holds one.]" },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_UNANSWERED),
	  "The connections of " THE_POOL " carry calls that get no reply[, mostly {statement}][, "
	  "from {caller}]." WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_LEAKED),
	  "The connections of " THE_POOL " are not busy: they were taken, and have not been given "
	  "back[ for {idleMs} or more]." IN_TRANSACTION "[ Their last call was {statement}.][ It "
	  "came from {caller}.]" WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_SILENT),
	  "The connections of " THE_POOL " were taken before this run, and have carried nothing "
	  "since. Either they were never given back, or their calls have had no reply." WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_HELD),
	  "The connections of " THE_POOL " are given back, but are idle for most of the time for "
	  "which they are kept.[ They mostly run {statement}.][ That comes from {caller}.]" WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_LISTENING),
	  "The connections of " THE_POOL " are taken up by calls that wait by design[: "
	  "{statement}][, from {caller}]." WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_OPENING),
	  "The pool is still opening its connections: the server[ at {target}] does not accept "
	  "them." WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_UNKNOWN),
	  "All connections of " THE_POOL
	  " are taken. What they are doing could not be seen." WAITS },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_BUSY),
	  "All connections of the {pool} pool are busy" BUSY_WITH },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_BUSY),
	  "Calls take turns on a client or a pool that is busy" BUSY_WITH },
};

#define BATCH_ACROSS " Across resolvers or helpers, batch with DataLoader."
#define FIND_TAKER                                                                                \
	"[ Begin at {caller}.] Until then, only a restart frees them; a larger pool only delays " \
	"this."
#define RELEASE(how) \
	"Give the connection back on every path, errors and early returns too: " how "." FIND_TAKER
#define READ_RESPONSE(how) \
	"Read or discard every response, also one with an error status: " how "." FIND_TAKER
#define USE_HELD(how)                                                              \
	"While a connection or a transaction is held, run every query on it: " how \
	". Or move this call before or after. A larger pool only needs more load to deadlock."
#define GIVE_TIMEOUT " Give calls a timeout; a larger pool would fill up too."
#define CHECK_SERVICE "Find out why the service[ at {target}] does not answer." GIVE_TIMEOUT
#define RAISE(option)                                                                             \
	"Raise " option ", as far as the server's limit on connections allows for all instances " \
	"together, or make these calls fewer or quicker."

static const struct call_case advice[] = {
	{ CAUSE_N_PLUS_ONE, IF_PACKAGE("sequelize"),
	  "Load the rows together: `include` the association in the parent's findAll(), or make "
	  "one "
	  "findAll() with an array of keys in `where`. For writes, use "
	  "bulkCreate()." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PACKAGE("typeorm"),
	  "Load the rows together: add `relations` to the parent's find(), or make one findBy() "
	  "with "
	  "In(keys). For writes, give insert() an array." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PACKAGE("@prisma/client"),
	  "Load the rows together: `include` the relation in the parent's findMany(), or make one "
	  "findMany() with `in`. For writes, use createMany()." },
	{ CAUSE_N_PLUS_ONE, IF_PACKAGE("knex"),
	  "Collect the keys and make one query with whereIn(), or join(). For writes, give "
	  "insert() "
	  "an array." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PACKAGE("mongoose"),
	  "Load the documents together: populate() on the parent's query, or one find() with $in. "
	  "For "
	  "writes, use insertMany() or bulkWrite()." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PROTOCOL("mongodb"),
	  "Collect the keys and make one find() with $in, or use $lookup. For writes, use "
	  "insertMany() or bulkWrite()." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PROTOCOL("redis"),
	  "Send them in one round trip: MGET or its like for all keys, or a pipeline." },
	{ CAUSE_N_PLUS_ONE, IF_PROTOCOL("http"),
	  "Ask for all items in one call, if the service has a way to, or cache the "
	  "answers." BATCH_ACROSS },
	{ CAUSE_N_PLUS_ONE, IF_PROTOCOL("grpc"),
	  "Ask for all items in one call or one stream, or cache the answers." BATCH_ACROSS },

	{ CAUSE_SLOW_QUERY, IF_PROTOCOL("redis"),
	  "Redis runs one command at a time, so see SLOWLOG GET for the one that holds it. Replace "
	  "KEYS with SCAN, read large collections in parts, and keep scripts short." },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "With {otherStatements} more that are slow, look at the server first: its CPU and disk, "
	  "its "
	  "locks, and the network to it. This statement costs the most." },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "Ask for less than {replyBytes} at a time: limit or page the rows, select only the "
	  "fields "
	  "that are used, or aggregate in the server." },
	{ CAUSE_SLOW_QUERY, IF_FILLED,
	  "Look for a lock first: end the transaction that ran {openTransaction} sooner, and await "
	  "nothing else within it. If the statement is slow by itself too, run it with EXPLAIN." },
	{ CAUSE_SLOW_QUERY, IF_PROTOCOL("mongodb"),
	  "Run it with explain('executionStats'): for a COLLSCAN or a SORT stage, add an index on "
	  "what "
	  "it filters and sorts by. Avoid $where and unanchored $regex." },

	{ CAUSE_POOL_EXHAUSTED, IF_THROUGH("typeorm", TERM_DEADLOCKED),
	  USE_HELD("use the transaction's own EntityManager, and no shared repository") },
	{ CAUSE_POOL_EXHAUSTED, IF_THROUGH("typeorm", TERM_LEAKED),
	  RELEASE("call queryRunner.release() in a `finally`, or use dataSource.transaction()") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("pg", TERM_DEADLOCKED),
	  USE_HELD("pass the client down, and call its query()") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("mysql2", TERM_DEADLOCKED),
	  USE_HELD("pass the connection down, and call its query()") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("sequelize", TERM_DEADLOCKED),
	  USE_HELD("pass `transaction` to each, also in hooks and helpers") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("tarn", TERM_DEADLOCKED),
	  USE_HELD("use `trx`, or add .transacting(trx)") },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_DEADLOCKED), USE_HELD("pass it down") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("http.Agent", TERM_UNANSWERED), CHECK_SERVICE },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("undici", TERM_UNANSWERED), CHECK_SERVICE },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_UNANSWERED),
	  "Ask the server what they wait for, most often a lock: see pg_stat_activity, SHOW "
	  "PROCESSLIST or db.currentOp(). If it does not list them, the network has dropped "
	  "them." GIVE_TIMEOUT },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("pg", TERM_LEAKED),
	  RELEASE("call client.release() in a `finally`, or use pool.query()") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("mysql2", TERM_LEAKED),
	  RELEASE("call connection.release() in a `finally`, or use pool.query()") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("sequelize", TERM_LEAKED),
	  RELEASE("commit or roll back each transaction, best by sequelize.transaction(callback); "
		  "within one, pass `transaction` to every query") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("tarn", TERM_LEAKED),
	  RELEASE("commit or roll back each transaction, best by knex.transaction(callback); "
		  "within "
		  "one, run every query on `trx`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("http.Agent", TERM_LEAKED),
	  READ_RESPONSE("call response.resume() where the body is not needed") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("undici", TERM_LEAKED),
	  READ_RESPONSE("call body.dump(), or with fetch() body.cancel()") },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_LEAKED), RELEASE("release it in a `finally`") },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_SILENT),
	  "Ask the server what these connections are doing. If they are idle there, release each "
	  "in a "
	  "`finally`, and restart to free them. If not, give their calls a timeout." },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_HELD),
	  "Keep a connection or a transaction only for its queries: move other awaits, such as "
	  "HTTP "
	  "calls, before taking it or after giving it back. Check too that every path does give it "
	  "back." },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_LISTENING),
	  "Close each change stream, cursor or blocking call when its request ends, or share one. "
	  "Give "
	  "those that must last a client of their own." },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_OPENING),
	  "Check that the server is up and reachable, and is not at its limit on connections. Give "
	  "the "
	  "pool a timeout for connecting, so that requests fail in place of hanging." },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_UNKNOWN),
	  "Check that each connection is released in a `finally`. If so, raise the pool's size, or "
	  "keep connections for less long." },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("pg", TERM_BUSY), RAISE("the pool's `max`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("mysql2", TERM_BUSY), RAISE("`connectionLimit`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("mongodb", TERM_BUSY), RAISE("`maxPoolSize`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("sequelize", TERM_BUSY), RAISE("`pool.max`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("tarn", TERM_BUSY), RAISE("`pool.max`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("generic-pool", TERM_BUSY), RAISE("the pool's `max`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("http.Agent", TERM_BUSY),
	  RAISE("the Agent's `maxSockets`") },
	{ CAUSE_POOL_EXHAUSTED, IF_POOL("undici", TERM_BUSY), RAISE("`connections`") },
	{ CAUSE_POOL_EXHAUSTED, IF_STATE(TERM_BUSY),
	  "If they share one client, use a pool. " RAISE("the pool's size") },
};

static char *choose(const struct call_case *rows, size_t cnt, const char *usual,
		    const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;
	char *text = NULL;

	for (const struct call_case *row = rows; row < rows + cnt && !text; row++)
		if (row->cause == blame->cause &&
		    (!row->when.name ||
		     text_equals(row->when.name, evidence->texts[row->when.key])) &&
		    (!row->when.pool_state ||
		     row->when.pool_state == evidence->terms[EVIDENCE_POOL_STATE]))
			text = phrase_fill(row->pattern, evidence);
	return text ?: phrase_fill(usual, evidence);
}

char *wording_explain_calls(const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;
	char *text = choose(explanations, ARRAY_SIZE(explanations),
			    cause_wordings[blame->cause]->explanation, blame);

	if (blame->cause != CAUSE_POOL_EXHAUSTED && evidence->terms[EVIDENCE_POOL_STATE])
		text = format_join(text, " ",
				   phrase_fill("That fills " THE_POOL
					       "[ of {poolSize}], so other calls "
					       "wait[ {queuedMs}] for a connection.",
					       evidence));
	text = format_join(text, " ",
			   phrase_fill("Requests that had no response: {hungRequests}.", evidence));
	return format_join(
		text, " ",
		phrase_fill("Requests that failed while waiting: {failedRequests}.", evidence));
}

char *wording_advise_calls(const struct blame *blame)
{
	return choose(advice, ARRAY_SIZE(advice), cause_wordings[blame->cause]->advice, blame);
}

char *wording_calls(uint64_t cnt, const struct call_name *name)
{
	char *statement = terminal_clip(name->statement, STATEMENT_COLUMNS_MAX);

	return cnt > 1 ? format_join(must_format("%s ×", format_count(cnt).text), " ", statement)
		       : statement;
}
