/* The words that go with a report's state, the same in the text, the JSON and the page. */
#pragma once

#include "userspace/analysis/report.h"

struct headline {
	char *text;
	ARRAY_OF(char *) remarks; /* sentences on what was not seen, or what else deserves a look */
};

struct headline headline_of(const struct report *report);
void headline_release(struct headline *headline);
