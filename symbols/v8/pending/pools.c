/*
 * A pool is known by the properties that its package gives it, which outlast bundling and
 * minifying. To add one, add a row here, a name to core/facts/pending_event.h and a case to
 * tests/e2e/pending.test.js.
 */
#include "symbols/v8/pending/pools.h"

#include "core/fingerprint.h"
#include "symbols/v8/work/owners.h"

#define CONNECTIONS_MAX 256
#define MARKS_MAX 4

/* The texts are paths for value_at(). */
static const struct pool_row {
	enum pool_kind kind;
	const char *marks[MARKS_MAX];
	const char *limit, *shared_limit;
	/* Lists or counts. A pool has `all` or `lent`, or both. */
	const char *all, *lent, *free, *opening, *queue;
	const char *connection; /* from an item of `lent` or `all` */
	const char *waiter; /* from an item of the queue */
	bool is_by_origin; /* each list is an object of lists */
} pool_rows[] = {
	{ POOL_PG,
	  { "_pendingQueue", "_clients", "_idle" },
	  "options.max",
	  .all = "_clients",
	  .free = "_idle",
	  .queue = "_pendingQueue",
	  .connection = "",
	  .waiter = "callback" },
	{ POOL_MYSQL2,
	  { "_connectionQueue", "_allConnections", "_freeConnections" },
	  "config.connectionLimit",
	  .all = "_allConnections",
	  .free = "_freeConnections",
	  .queue = "_connectionQueue",
	  .connection = "",
	  .waiter = "" },
	{ POOL_MONGODB,
	  { "waitQueue", "checkedOut", "connections" },
	  "options.maxPoolSize",
	  .lent = "checkedOut",
	  .free = "connections",
	  .opening = "pending",
	  .queue = "waitQueue",
	  .connection = "",
	  .waiter = "resolve" },
	/* Its older versions. */
	{ POOL_MONGODB,
	  { "@waitQueue", "@checkedOut", "@connections" },
	  "options.maxPoolSize",
	  .lent = "@checkedOut",
	  .free = "@connections",
	  .opening = "@pending",
	  .queue = "@waitQueue",
	  .connection = "",
	  .waiter = "resolve|callback" },
	{ POOL_SEQUELIZE,
	  { "_pendingAcquires", "_inUseObjects", "_availableObjects" },
	  "_factory.max",
	  .all = "_count",
	  .lent = "_inUseObjects",
	  .free = "_availableObjects",
	  .queue = "_pendingAcquires",
	  .connection = "resource",
	  .waiter = "_promise" },
	{ POOL_TARN,
	  { "pendingAcquires", "pendingCreates", "used" },
	  "max",
	  .lent = "used",
	  .free = "free",
	  .opening = "pendingCreates",
	  .queue = "pendingAcquires",
	  .connection = "resource",
	  .waiter = "promise" },
	{ POOL_GENERIC,
	  { "_waitingClientsQueue", "_resourceLoans", "_availableObjects" },
	  "_config.max",
	  .lent = "_resourceLoans",
	  .free = "_availableObjects",
	  .opening = "_factoryCreateOperations",
	  .queue = "_waitingClientsQueue",
	  .connection = "",
	  .waiter = "_promise" },
	{ POOL_HTTP_AGENT,
	  { "freeSockets", "requests", "maxSockets" },
	  "maxSockets",
	  "maxTotalSockets",
	  .lent = "sockets",
	  .free = "freeSockets",
	  .queue = "requests",
	  .connection = "",
	  .waiter = "",
	  .is_by_origin = true },
	/* It has no list of the free ones: they are the clients that have nothing to do. */
	{ POOL_UNDICI,
	  { "@clients", "@queued", "@connections" },
	  "@connections",
	  .all = "@clients",
	  .queue = "@queue",
	  .connection = "",
	  .waiter = "handler" },
};

static const struct connection_row {
	const char *mark, *socket;
	const char *opening, *opened; /* either tells whether it can be used yet */
	const char *busy;
	const char *answered; /* it is not busy after all: only its user has not let go */
} connection_rows[] = {
	/* pg */
	{ "connectionParameters", "connection.stream", "_connecting",
	  .busy = "_activeQuery|activeQuery" },
	/* mysql2, and its wrapper for promises */
	{ "_commands", "stream", .opened = "authorized", .busy = "_command" },
	{ "connection._commands", "connection.stream", .busy = "connection._command" },
	/* ioredis. Only the wire shows whether it is busy. */
	{ "commandQueue", .socket = "stream" },
	/* mongodb */
	{ "lastUseTime|@lastUseTime", "socket|@stream", .busy = "dataEvents" },
	/* undici's Client */
	{ "@running index", "@socket", .busy = "@needDrain" },
	/* net.Socket. One whose response nobody reads is never given back to its Agent. */
	{ "_hadError", "", "connecting", .busy = "_httpMessage",
	  .answered = "_httpMessage.res.complete" },
};

static const struct pool_row *row_of_shape(const struct v8_shape *shape)
{
	for (size_t i = 0; shape && i < ARRAY_SIZE(pool_rows); i++)
		if (shape_has(shape, pool_rows[i].marks))
			return &pool_rows[i];
	return NULL;
}

bool shape_is_of_pool(const struct v8_shape *shape)
{
	return row_of_shape(shape) != NULL;
}

static bool is_true_at(struct v8_pending *reader, uint64_t object, const char *path)
{
	return value_is_truthy(reader, value_at(reader, object, path));
}

static void count_connection(struct v8_pending *reader, uint64_t connection, struct v8_pool *pool)
{
	const struct connection_row *row = connection_rows,
				    *end = row + ARRAY_SIZE(connection_rows);

	while (row < end && value_at(reader, connection, row->mark) == V8_NO_VALUE)
		row++;
	if (row == end)
		return;
	if (!pool->socket_fd)
		pool->socket_fd = read_socket_fd(
			reader->values,
			value_at(reader, value_at(reader, connection, row->socket), "@kHandle"));

	uint64_t busy = value_at(reader, connection, row->busy);

	if (is_true_at(reader, connection, row->opening) ||
	    v8_value_is_false(reader->values, value_at(reader, connection, row->opened)))
		pool->state.opening_cnt++;
	else if (value_is_truthy(reader, busy) && !is_true_at(reader, connection, row->answered))
		pool->state.busy_cnt++;
	else if (busy != V8_NO_VALUE)
		pool->state.unused_cnt++;
}

/* One pool, or one origin of an Agent. */
struct pool_source {
	struct v8_pending *reader;
	const struct pool_row *row;
	uint64_t object;
	const char *origin;
};

static uint64_t list_at(const struct pool_source *source, const char *path)
{
	uint64_t list = value_at(source->reader, source->object, path);

	return source->origin ? v8_property(source->reader->values, list, source->origin) : list;
}

static uint32_t length_at(const struct pool_source *source, const char *path, size_t max_cnt,
			  struct list_copy *room)
{
	list_read(source->reader, list_at(source, path), max_cnt, room);
	return (uint32_t)MIN(room->total_cnt, INT32_MAX);
}

static uint32_t limit_at(const struct pool_source *source, const char *path)
{
	uint64_t value = value_at(source->reader, source->object, path);
	char digits[12];

	/* A limit from the environment is often left a string, which works. */
	if (v8_value_text(source->reader->values, value, digits, sizeof(digits)))
		return (uint32_t)MIN(strtoul(digits, NULL, 10), INT32_MAX);

	uint64_t limit = value_number(source->reader, value);

	return limit > INT32_MAX ? 0 : (uint32_t)limit;
}

static void read_counts(const struct pool_source *source, struct v8_pool *pool)
{
	const struct pool_row *row = source->row;
	struct pool_event *state = &pool->state;
	struct list_copy list;
	uint32_t all_cnt = length_at(source, row->all, 0, &list);
	uint32_t opening_cnt = length_at(source, row->opening, 0, &list);

	state->limit = limit_at(source, row->limit) ?: limit_at(source, row->shared_limit);
	state->free_cnt = length_at(source, row->free, 0, &list);
	state->waiting_cnt = length_at(source, row->queue, 0, &list);
	if (!state->limit && !state->waiting_cnt)
		return;

	uint32_t listed_cnt = length_at(source, row->lent ?: row->all, CONNECTIONS_MAX, &list);

	for (size_t i = 0; i < list.cnt; i++)
		count_connection(source->reader,
				 value_at(source->reader, list.items[i], row->connection), pool);
	if (!row->free)
		state->free_cnt = state->unused_cnt;
	if (!row->lent)
		state->unused_cnt -= MIN(state->unused_cnt, state->free_cnt);
	if (row->all)
		state->in_use_cnt = all_cnt - MIN(all_cnt, state->free_cnt);
	else
		state->in_use_cnt = listed_cnt + opening_cnt;
	if (row->lent)
		state->opening_cnt += state->in_use_cnt - MIN(state->in_use_cnt, listed_cnt);
}

static void add_pool(const struct pool_source *source, struct pool_readings *out)
{
	const char *origin = source->origin ?: "";
	struct pool_reading reading = {
		.pool = { .state.kind = source->row->kind,
			  .identity = fingerprint_bytes(source->object, origin, strlen(origin)) },
		.row = source->row,
		.queue = list_at(source, source->row->queue),
		.lent = list_at(source, source->row->lent ?: source->row->all),
	};
	const struct pool_event *state = &reading.pool.state;

	for (size_t i = 0; i < out->cnt; i++)
		if (out->items[i].pool.identity == reading.pool.identity)
			return;
	read_counts(source, &reading.pool);
	if (out->cnt < POOL_ORIGINS_MAX &&
	    (state->waiting_cnt || (state->limit && (state->in_use_cnt || state->free_cnt))))
		out->items[out->cnt++] = reading;
}

static void add_origins(struct pool_source source, const char *path, struct pool_readings *out)
{
	struct object_fields origins;

	fields_of(source.reader->values, value_at(source.reader, source.object, path), &origins);
	for (size_t i = 0; i < origins.cnt; i++) {
		source.origin = origins.items[i].name;
		add_pool(&source, out);
	}
}

bool pools_read(struct v8_pending *reader, uint64_t object, struct pool_readings *out)
{
	struct pool_source source = { reader, .object = object };
	struct v8_object copy;

	out->cnt = 0;
	if (v8_value_read(reader->values, object, &copy) && copy.address + 1 == object)
		source.row = row_of_shape(v8_shape_of(reader->values, v8_word(&copy, 0)));
	if (!source.row)
		return false;
	if (source.row->is_by_origin) {
		add_origins(source, source.row->queue, out);
		add_origins(source, source.row->lent, out);
	} else {
		add_pool(&source, out);
	}
	return true;
}

void pool_read_waiters(struct v8_pending *reader, const struct pool_reading *pool, size_t max_cnt,
		       struct list_copy *out)
{
	list_read(reader, pool->queue, max_cnt, out);
	for (size_t i = 0; i < out->cnt; i++)
		out->items[i] = value_at(reader, out->items[i], pool->row->waiter);
}

void pool_read_connections(struct v8_pending *reader, const struct pool_reading *pool,
			   struct list_copy *out)
{
	list_read(reader, pool->lent, CONNECTIONS_MAX, out);
	for (size_t i = 0; i < out->cnt; i++)
		out->items[i] = value_at(reader, out->items[i], pool->row->connection);
}
