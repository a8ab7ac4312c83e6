#include "userspace/requests/protocols/prepared.h"

#include "core/hash.h"

#define PREPARED_MAX 1024

struct prepared {
	UT_hash_handle hh;
	uint64_t key;
	struct shape shape;
};

void prepared_add(struct prepared **table, uint64_t key, const struct shape *shape)
{
	struct prepared *statement = hash_find(*table, key, key);

	if (!statement) {
		if (HASH_COUNT(*table) == PREPARED_MAX)
			prepared_remove(table, (*table)->key);
		statement = must_new(struct prepared, .key = key);
		HASH_ADD(hh, *table, key, sizeof(key), statement);
	}
	statement->shape = *shape;
}

void prepared_find(struct prepared *table, uint64_t key, struct shape *out)
{
	const struct prepared *statement = hash_find(table, key, key);

	if (statement)
		*out = statement->shape;
	else
		shape_set(out, "prepared statement", ROLE_QUERY, true);
}

void prepared_mark(struct shape *shape)
{
	struct shape statement = *shape;

	shape_set(shape, "PREPARE", ROLE_PREPARE, statement.is_vague);
	for (const char *word = statement.text; *word; word += *word == ' ') {
		size_t sz = strcspn(word, " ");

		shape_put(shape, " ");
		shape_put_part(shape, word, sz);
		word += sz;
	}
}

void prepared_remove(struct prepared **table, uint64_t key)
{
	struct prepared *statement = hash_find(*table, key, key);

	if (statement)
		HASH_DEL(*table, statement);
	free(statement);
}

void prepared_clear(struct prepared **table)
{
	hash_free_all(*table, free);
}
