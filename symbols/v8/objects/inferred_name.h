/*
 * V8 names an anonymous function after all the identifiers of the statement around it, so that the
 * callback of Array.from({ length }, ...) is "Array.from.length". The source tells better.
 */
#pragma once

#define INFERRED_LEAD_CNT 256

/*
 * `lead` is the source before the function's start. Gives what the function is assigned to, or ""
 * if it is not assigned. The caller frees it.
 */
char *inferred_name_mend(const char *inferred, const char *lead);
