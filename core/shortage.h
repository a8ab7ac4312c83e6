/* Running out of descriptors or memory, which must never be reported as a missing feature. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/diag.h"

/* Whether an errno tells of a shortage. */
bool is_shortage(int error);
/*
 * Whether `cnt` more descriptors may be kept open; else errno is EMFILE. A reserve stays free for
 * the brief reads of /proc, for source files and for the outputs.
 */
bool descriptors_available(size_t cnt);
/* Fails with "cannot ACTION: ...", the shortage and its remedy. Returns -error. */
int shortage_fail(struct diag *d, int error, const char *action_format, ...)
	__attribute__((format(printf, 3, 4)));
