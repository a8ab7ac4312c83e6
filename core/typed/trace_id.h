/* The id of a request, as it is pasted from a log, a header or a tracing page. */
#pragma once

#include "core/typed/typed.h"

/*
 * Takes off quotes, a label such as `traceparent:` or `"trace_id":`, and the other fields of a
 * traceparent. The letter case stays, since ids are compared without it. "" if nothing is left.
 */
struct typed_text typed_trace_id(const char *text);
