/* Errors and warnings. Each is worded where its cause is known: what failed, why, what to do. */
#pragma once

#include "core/memory.h"

struct diag {
	char message[512];
};

/* Stores the message, one line with no final full stop, and returns `err` (a negative errno). */
int diag_fail(struct diag *d, int err, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Each with its JSON name. Recordings hold the numbers, so a new one goes at the end. */
#define WARNING_CODES(X)                                   \
	X(WARNING_OTHER, "other") /* or a line of a log */ \
	X(WARNING_CHILDREN, "children-not-asked-for")      \
	X(WARNING_UNWATCHED, "unwatched")                  \
	X(WARNING_ENGINE, "engine")                        \
	X(WARNING_RIGHTS, "rights")                        \
	X(WARNING_NAMES, "names")                          \
	X(WARNING_SOURCE_MAP, "source-map")                \
	X(WARNING_REQUESTS, "requests")                    \
	X(WARNING_INSPECTOR, "inspector")                  \
	X(WARNING_INSPECTOR_EXPOSED, "inspector-exposed")  \
	X(WARNING_DISK, "disk")                            \
	X(WARNING_RECORDING_GAP, "recording-gap")          \
	X(WARNING_RECORDING_PARTIAL, "recording-partial")  \
	X(WARNING_OUTPUT, "output")

#define AS_ENUM(id, name) id,
#define AS_NAME(id, name) [id] = (name),

enum warning_code {
	WARNING_CODES(AS_ENUM)
};

/* A problem that weakens a result without ending the run. */
struct warning {
	enum warning_code code;
	const char *text;
};

/* It owns the texts. */
typedef ARRAY_OF(struct warning) warning_list;

void warning_list_add(warning_list *list, struct warning warning);
void warning_list_free(warning_list *list);

/* Receives warnings. One that is all zeroes drops them. */
struct warner {
	void (*warn)(void *context, struct warning warning); /* borrows its text */
	void *context;
};

void warner_pass(const struct warner *warner, struct warning warning);
void warner_say(const struct warner *warner, enum warning_code code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
