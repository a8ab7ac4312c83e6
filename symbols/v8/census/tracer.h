/*
 * Follows the strong pointers from the roots, as the collector would, and counts each object that
 * it reaches under its class and its path. So garbage is left out, and young objects are not.
 */
#pragma once

#include "symbols/v8/census/paths.h"

/*
 * Leaves its counts in the tallies of the classes and the paths. Returns as v8_walk() does.
 * `is_rough` says whether objects may have been missed or counted twice.
 */
int v8_trace(struct v8_heap_view *view, struct v8_classes *classes, struct v8_paths *paths,
	     bool *is_rough);
