/* Writes the messages of the databases' protocols, and whole calls with a secret in every value. */
#pragma once

#include "tests/unit/support/database_stage.h"
#include "tests/unit/support/seeded.h"

/* It has only small letters, so that nothing but its place shows it to be a value. */
#define SECRET "swordfish"

void put_postgres(struct bytes *out, char type, const void *body, size_t sz);
void put_mysql(struct bytes *out, uint8_t sequence, const void *body, size_t sz);
/* An array of the words, which single spaces part. */
void put_redis(struct bytes *out, const char *words);
/* An OP_MSG. `json` has ' for each ". */
void put_mongodb(struct bytes *out, uint32_t id, uint32_t response_to, uint32_t flags,
		 const char *json);

/* With a string literal, which may have NULs. */
#define POSTGRES(out, type, text) put_postgres(out, type, text, sizeof(text) - 1)
#define MYSQL(out, sequence, text) put_mysql(out, sequence, text, sizeof(text) - 1)

struct exchange {
	struct bytes request, reply;
	const char *statement;
	const char *error; /* NULL if it succeeds */
};

/* Adds to the bytes, so that calls can be pipelined. Its reply has up to `row_max` rows. */
void exchange_make(struct exchange *out, const struct protocol *protocol, struct seeded *random,
		   size_t row_max);
void exchange_free(struct exchange *exchange);
