/* A failure, worded where its cause is known: what failed, why, and what to do next. */
#pragma once

struct diag {
	char message[512];
};

/* Stores the message, one line with no final full stop, and returns `err` (a negative errno). */
int diag_fail(struct diag *d, int err, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Receives problems that weaken a result without ending the run. */
struct warner {
	void (*warn)(void *context, const char *message);
	void *context;
};

void warner_say(const struct warner *warner, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
