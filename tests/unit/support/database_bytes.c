#include "tests/unit/support/database_bytes.h"

#include <assert.h>
#include <cjson/cJSON.h>
#include <stdio.h>
#include <string.h>

#define QUERY "SELECT id, '" SECRET "' FROM items /* " SECRET " */ WHERE name = '" SECRET "'"
#define QUERY_SHAPE "SELECT … FROM items WHERE name = ?"
#define MONGODB_OP_MSG 2013

static void put_text(struct bytes *out, const char *text)
{
	bytes_put(out, text, strlen(text));
}

static void put_u32(struct bytes *out, uint32_t number)
{
	bytes_put(out, &number, sizeof(number));
}

static void set_length(struct bytes *out, size_t start)
{
	memcpy(out->items + start, &(uint32_t){ (uint32_t)(out->cnt - start) }, sizeof(uint32_t));
}

void put_postgres(struct bytes *out, char type, const void *body, size_t sz)
{
	if (type)
		bytes_put(out, &type, 1);
	put_u32(out, __builtin_bswap32((uint32_t)sz + 4));
	bytes_put(out, body, sz);
}

void put_mysql(struct bytes *out, uint8_t sequence, const void *body, size_t sz)
{
	put_u32(out, (uint32_t)sz | (uint32_t)sequence << 24);
	bytes_put(out, body, sz);
}

static void put_redis_line(struct bytes *out, char type, size_t number)
{
	char line[32];

	snprintf(line, sizeof(line), "%c%zu\r\n", type, number);
	put_text(out, line);
}

void put_redis(struct bytes *out, const char *words)
{
	size_t cnt = 1;

	for (const char *at = words; *at; at++)
		cnt += *at == ' ';
	put_redis_line(out, '*', cnt);
	for (size_t sz; cnt--; words += sz + 1) {
		sz = strcspn(words, " ");
		put_redis_line(out, '$', sz);
		bytes_put(out, words, sz);
		put_text(out, "\r\n");
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_document(struct bytes *out, const cJSON *document)
{
	size_t start = out->cnt, index = 0;
	const cJSON *member;
	char key[64];

	put_u32(out, 0);
	cJSON_ArrayForEach(member, document)
	{
		uint8_t type = cJSON_IsNumber(member)	? 1
			       : cJSON_IsString(member) ? 2
			       : cJSON_IsObject(member) ? 3
							: 4;

		snprintf(key, sizeof(key), "%zu", index++);
		bytes_put(out, &type, 1);
		bytes_put(out, member->string ?: key, strlen(member->string ?: key) + 1);
		if (cJSON_IsNumber(member)) {
			bytes_put(out, &member->valuedouble, sizeof(double));
		} else if (cJSON_IsString(member)) {
			put_u32(out, (uint32_t)strlen(member->valuestring) + 1);
			bytes_put(out, member->valuestring, strlen(member->valuestring) + 1);
		} else {
			put_document(out, member);
		}
	}
	bytes_put(out, "", 1);
	set_length(out, start);
}

void put_mongodb(struct bytes *out, uint32_t id, uint32_t response_to, uint32_t flags,
		 const char *json)
{
	size_t start = out->cnt;
	char *text = must_strdup(json);

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';

	cJSON *document = cJSON_Parse(text);

	assert(document);
	bytes_put(out, (uint32_t[]){ 0, id, response_to, MONGODB_OP_MSG, flags }, 20);
	bytes_put(out, "", 1);
	put_document(out, document);
	set_length(out, start);
	cJSON_Delete(document);
	free(text);
}

static void make_postgres(struct exchange *out, struct seeded *random, size_t row_cnt, bool fails)
{
	out->statement = QUERY_SHAPE;
	out->error = fails ? "22012" : NULL;
	if (seeded_below(random, 2)) {
		POSTGRES(&out->request, 'Q', QUERY "\0");
	} else {
		POSTGRES(&out->request, 'P', SECRET "\0" QUERY "\0\0\0");
		POSTGRES(&out->request, 'B', "\0" SECRET "\0\0\0\0\1\0\0\0\x09" SECRET "\0\0");
		POSTGRES(&out->request, 'D', "P\0");
		POSTGRES(&out->request, 'E', "\0\0\0\0\0");
		POSTGRES(&out->request, 'S', "");
		POSTGRES(&out->reply, '1', "");
		POSTGRES(&out->reply, '2', "");
	}
	POSTGRES(&out->reply, 'T', "\0\1id\0\0\0\0\0\0\0\0\0\0\x19\xff\xff\xff\xff\xff\xff\0\0");
	while (row_cnt--)
		POSTGRES(&out->reply, 'D', "\0\1\0\0\0\x0fZ\0\0\0\5I" SECRET);
	if (fails)
		POSTGRES(&out->reply, 'E', "SERROR\0VERROR\0C22012\0M" SECRET "\0\0");
	else
		POSTGRES(&out->reply, 'C', "SELECT 1\0");
	POSTGRES(&out->reply, 'Z', "I");
}

static void make_mysql(struct exchange *out, struct seeded *random, size_t row_cnt, bool fails)
{
	bool is_new_style = seeded_below(random, 2);
	uint8_t sequence = 1;

	out->statement = QUERY_SHAPE;
	out->error = fails ? "1317" : NULL;
	if (is_new_style)
		MYSQL(&out->request, 0, "\3\0\1" QUERY);
	else
		MYSQL(&out->request, 0, "\3" QUERY);
	MYSQL(&out->reply, sequence++, "\1");
	MYSQL(&out->reply, sequence++, "\3def\0\0\0\2id\0\x0c\x2d\0\0\0\0\0\xfd\0\0\0\0\0");
	if (!is_new_style)
		MYSQL(&out->reply, sequence++, "\xfe\0\0\2\0");
	while (row_cnt--) {
		if (seeded_below(random, 2))
			MYSQL(&out->reply, sequence++, "\x09" SECRET);
		else
			MYSQL(&out->reply, sequence++, "\xfb");
	}
	if (fails)
		MYSQL(&out->reply, sequence, "\xff\x25\5#70100" SECRET);
	else if (is_new_style)
		MYSQL(&out->reply, sequence, "\xfe\0\0\2\0\0\0");
	else
		MYSQL(&out->reply, sequence, "\xfe\0\0\2\0");
}

static void make_redis(struct exchange *out, struct seeded *random, size_t row_cnt, bool fails)
{
	static const char secret[] = "$9\r\n" SECRET "\r\n";
	static const char *const rows[] = { secret,
					    "$-1\r\n",
					    ":-12\r\n",
					    "*0\r\n",
					    "%1\r\n+a\r\n*2\r\n_\r\n,1.5\r\n",
					    "$5\r\n+OK\r\n\r\n" };
	bool has_known_word = seeded_below(random, 2);

	put_redis(&out->request, has_known_word ? "hmget user:" SECRET " " SECRET
						: "hmget " SECRET ":user " SECRET);
	out->statement = has_known_word ? "HMGET user:?" : "HMGET ?";
	out->error = fails ? "" : NULL;
	if (fails) {
		put_text(&out->reply, "-" SECRET " is not allowed\r\n");
		return;
	}
	put_redis_line(&out->reply, '*', row_cnt);
	while (row_cnt--)
		put_text(&out->reply, rows[seeded_below(random, ARRAY_SIZE(rows))]);
}

static void make_mongodb(struct exchange *out, struct seeded *random, size_t row_cnt, bool fails)
{
	uint32_t id = (uint32_t)seeded_below(random, INT32_MAX);
	struct bytes json = { 0 };

	put_mongodb(&out->request, id, 0, 0,
		    "{'find':'items','filter':{'name':'" SECRET "','likes." SECRET "':{'" SECRET
		    "':1}},'comment':'" SECRET "'}");
	out->statement = "find items {name: ?, likes.?: ?}";
	out->error = fails ? "50" : NULL;
	put_text(&json, "{'cursor':{'firstBatch':[{}");
	while (row_cnt--)
		put_text(&json, ",{'ok':0,'name':'" SECRET "'}");
	bytes_put(&json, "]},'ok':1}", sizeof("]},'ok':1}"));
	put_mongodb(&out->reply, 1, id, 0,
		    fails ? "{'ok':0,'errmsg':'" SECRET "','code':50}" : (char *)json.items);
	array_free(&json);
}

void exchange_make(struct exchange *out, const struct protocol *protocol, struct seeded *random,
		   size_t row_max)
{
	size_t row_cnt = seeded_below(random, row_max + 1);
	bool fails = !seeded_below(random, 4);

	(protocol == &postgres_protocol ? make_postgres
	 : protocol == &mysql_protocol	? make_mysql
	 : protocol == &redis_protocol	? make_redis
					: make_mongodb)(out, random, row_cnt, fails);
}

void exchange_free(struct exchange *exchange)
{
	array_free(&exchange->request);
	array_free(&exchange->reply);
}
