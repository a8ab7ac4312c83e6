/* The pages of the new space that hold objects. They are good only until the next collection. */
#pragma once

#include "symbols/v8/census/walker.h"

/* Visits them as v8_walk() does the old ones. False if they were not found, or a collection ran. */
bool v8_walk_young(struct v8_heap_view *view, const struct v8_visitor *visitor);
