/*
 * Writes one JSON object member by member, and its lists item by item, so that only one item is
 * in memory at a time. Every function that takes a cJSON value frees it.
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

struct json_writer {
	FILE *out;
	bool one_line; /* else each member and each item of a list has a line of its own */
	bool has_members, has_items;
};

struct json_writer json_begin(FILE *out, bool one_line);
void json_end(struct json_writer *writer);

void json_member(struct json_writer *writer, const char *key, cJSON *value);
void json_begin_list(struct json_writer *writer, const char *key);
void json_item(struct json_writer *writer, cJSON *value);
void json_end_list(struct json_writer *writer);

/* A member that lists `value`, which is worked out for each `item` of `array`. */
#define json_put_list(writer, key, item, array, value) \
	do {                                           \
		json_begin_list((writer), (key));      \
		array_for_each(item, array)            \
			json_item((writer), (value));  \
		json_end_list(writer);                 \
	} while (0)

/* A value and a newline, on its own. */
void json_line(FILE *out, cJSON *value);
