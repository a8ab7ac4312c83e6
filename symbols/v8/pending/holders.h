/* Finds who holds a pool's connection. If they all wait for another, the pool is deadlocked. */
#pragma once

#include "symbols/v8/pending/chains.h"
#include "symbols/v8/pending/lists.h"

/* Whether a function of the chain has one of these connections. Takes that one out of the list. */
bool chain_holds_one_of(struct v8_pending *reader, const struct chain_walk *walk,
			struct list_copy *connections);
