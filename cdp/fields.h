/* Members of the peer's JSON, which may be missing or of the wrong type. `object` may be NULL. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/memory.h"

static inline cJSON *field_of(const cJSON *object, const char *key)
{
	return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

static inline const char *field_text(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(field_of(object, key));
}

static inline const char *field_text_or(const cJSON *object, const char *key, const char *fallback)
{
	const char *text = field_text(object, key);

	return text ? text : fallback;
}

/* 0 unless it is a number from 0 to `most`, which is below 2^63. A fraction is dropped. */
static inline uint64_t field_count(const cJSON *object, const char *key, uint64_t most)
{
	double value = cJSON_GetNumberValue(field_of(object, key));

	return value >= 0 && value <= (double)most ? (uint64_t)value : 0;
}

/* A limit for times and sizes that leaves room to add them up. */
#define FIELD_COUNT_MAX (UINT64_C(1) << 60)

/* Parameters with one member, to which more can be added. */
static inline cJSON *params_with(const char *key, cJSON *value)
{
	cJSON *params = cJSON_CreateObject();

	cJSON_AddItemToObject(params, key, value);
	return params;
}

/* Takes `json`. The caller frees the text. */
static inline char *params_print(cJSON *json)
{
	char *text = cJSON_PrintUnformatted(json);

	cJSON_Delete(json);
	if (!text)
		out_of_memory();
	return text;
}
