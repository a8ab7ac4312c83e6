/* The values that the JSON document and the lines of --watch are built from. */
#pragma once

#include <cjson/cJSON.h>

#include "userspace/report/render.h"

/* The version number that every JSON document carries. */
#define JSON_SCHEMA 1

/* These end the program when memory runs out, and never give NULL. */
cJSON *json_object(void);
cJSON *json_array(void);
/* Returns `value`. */
cJSON *json_append(cJSON *array, cJSON *value);
/* `key` must outlive the object. Returns `value`. */
cJSON *json_add(cJSON *object, const char *key, cJSON *value);

/* An array of `value`, which is worked out for each `item` of `array`. */
#define json_array_of(item, array, value)              \
	({                                             \
		cJSON *values_ = json_array();         \
		array_for_each(item, array)            \
			json_append(values_, (value)); \
		values_;                               \
	})

/* Rounded to three decimals. */
cJSON *json_ms(uint64_t ns);
cJSON *json_whole_ms(uint64_t ns);
/* Whole milliseconds since 1970. */
cJSON *json_timestamp(const struct wall_anchor *anchor, uint64_t time_ns);
cJSON *json_count(uint64_t cnt);
/* Null if it is not known. */
cJSON *json_count_if(bool known, uint64_t cnt);
cJSON *json_rounded(double value, int decimals);
/* JSON's null for NULL. */
cJSON *json_text(const char *text);
/* Frees `text`. */
cJSON *json_own_text(char *text);

/* `pid`, and `pidReuse` if it is not the report's first process with that pid. */
void json_add_pid(cJSON *object, pid_t pid);
void json_add_tid(cJSON *object, pid_t tid);
void json_add_loop(cJSON *object, const struct loop_id *loop);
/* What every line of --watch starts with. */
cJSON *json_watch_object(const char *type, const struct wall_anchor *anchor, uint64_t start_ns);
/* Null for NULL. */
cJSON *json_frame(const struct frame *frame);
cJSON *json_culprit(const struct blame *blame);
cJSON *json_stack(const struct stack *stack);
cJSON *json_evidence(const struct blame *blame);
cJSON *json_shares(const struct blame *blame);
cJSON *json_breakdown(const uint64_t breakdown_ns[PART_CNT]);
/* For the pages: the colour of each type of finding, and the unit of each number in evidence. */
cJSON *json_legend(void);
/* HTTP's status under `key`, null for 0; and `grpcStatus`, if that is an error. */
void json_add_status(cJSON *object, const char *key, uint32_t status);
