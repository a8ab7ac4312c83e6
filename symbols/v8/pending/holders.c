#include "symbols/v8/pending/holders.h"

#define VARIABLES_MAX 32
#define SCOPES_MAX 2

/* Paths for value_at(), from what a pool's user holds in place of the connection itself. */
static const struct wrapper_row {
	const char *connection, *has_ended;
} wrapper_rows[] = {
	/* Sequelize's transaction, and mysql2's wrapper for promises */
	{ "connection", "finished" },
	/* TypeORM's QueryRunner, and its EntityManager */
	{ "databaseConnection", "isReleased" },
	{ "queryRunner.databaseConnection", "queryRunner.isReleased" },
};
/* Knex's transaction has its connection only in the scope of this function. */
#define KNEX_CLOSURE "context.client.acquireConnection"

struct holder_search {
	struct v8_pending *reader;
	struct list_copy *connections;
};

typedef bool value_test(const struct holder_search *search, uint64_t value);

static bool take_connection(const struct holder_search *search, uint64_t value)
{
	struct list_copy *list = search->connections;

	for (size_t i = 0; i < list->cnt && value != V8_NO_VALUE; i++) {
		if (list->items[i] == value) {
			list->items[i] = list->items[--list->cnt];
			return true;
		}
	}
	return false;
}

static bool scopes_have(const struct holder_search *search, uint64_t tagged, value_test *test)
{
	struct v8_values *values = search->reader->values;
	struct v8_context context = { .previous = tagged };
	uint64_t slots[VARIABLES_MAX];

	for (int depth = 0;
	     depth < SCOPES_MAX && v8_context_read(values, context.previous, &context) &&
	     !context.is_top_level;
	     depth++)
		for (size_t i = v8_context_slots(values, &context, slots, VARIABLES_MAX); i--;)
			if (test(search, slots[i]))
				return true;
	return false;
}

static bool take_wrapped(const struct holder_search *search, uint64_t value)
{
	struct v8_pending *reader = search->reader;
	struct v8_closure closure;

	if (take_connection(search, value))
		return true;
	for (const struct wrapper_row *row = wrapper_rows;
	     row < wrapper_rows + ARRAY_SIZE(wrapper_rows); row++)
		if (!value_is_truthy(reader, value_at(reader, value, row->has_ended)) &&
		    take_connection(search, value_at(reader, value, row->connection)))
			return true;
	return v8_closure_read(reader->values, value_at(reader, value, KNEX_CLOSURE), &closure) &&
	       scopes_have(search, closure.context, take_connection);
}

static bool function_holds(const struct holder_search *search, uint64_t tagged)
{
	struct v8_values *values = search->reader->values;
	struct v8_generator generator;
	uint64_t registers[VARIABLES_MAX];

	if (!v8_generator_read(values, tagged, &generator))
		return false;

	size_t sz = process_read_some(v8_values_memory(values)->process,
				      generator.registers.address, registers,
				      MIN(generator.registers.cnt, VARIABLES_MAX) * V8_WORD_SZ);

	for (size_t i = 0; i < sz / V8_WORD_SZ; i++)
		if (take_wrapped(search, registers[i]))
			return true;
	return scopes_have(search, generator.context, take_wrapped);
}

bool chain_holds_one_of(struct v8_pending *reader, const struct chain_walk *walk,
			struct list_copy *connections)
{
	const struct holder_search search = { reader, connections };

	/* The inner functions are the driver's, and have none yet. */
	for (size_t i = walk->generator_cnt; i--;)
		if (function_holds(&search, walk->generators[i]))
			return true;
	return false;
}
