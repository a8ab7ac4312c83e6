/* The head of a ScopeInfo, which describes one scope of the source. */
#pragma once

#include "symbols/v8/objects/objects.h"

#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_CNT 24
/* From this many locals on, their names are in one hash table. */
#define SCOPE_INLINE_NAMES_MAX 75
#define SCOPE_HAS_EXTENSION_SLOT (1U << 26)

static inline uint32_t scope_flags(const struct v8_object *scope)
{
	uint64_t word = v8_word(scope, SCOPE_FLAGS);

	return (uint32_t)(v8_is_smi(word) ? word >> 32 : word);
}

/* Of the variables that its context holds. */
static inline size_t scope_local_cnt(const struct v8_object *scope)
{
	return (uint32_t)v8_smi(scope, SCOPE_LOCAL_CNT);
}

static inline size_t scope_variables_offset(const struct v8_layout *layout)
{
	return (1 + (size_t)layout->scope_first_variable) * V8_WORD_SZ;
}
