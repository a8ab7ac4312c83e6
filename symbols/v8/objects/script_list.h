/* Finds a Script by its id, in the list that the Isolate keeps of them. */
#pragma once

#include "symbols/v8/layout/isolate.h"

bool v8_script_read(struct v8_memory *memory, uint64_t tagged, int32_t id, struct v8_object *out);
bool v8_script_list_find(struct v8_isolate *isolate, int32_t id, struct v8_object *out);
