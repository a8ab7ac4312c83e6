/*
 * The ids and attributes that logs and spans share. Ids are computed from what was seen, so a log
 * can name a span that is yet to be sent, and a replay gives the ids of the live run.
 */
#pragma once

#include "userspace/report/otlp/records.h"

struct span_place {
	struct trace_id trace;
	uint64_t span;
};

/* Stands for one thing that happened in a thread at that time. Never 0. */
uint64_t otlp_key_of(const struct otlp_outlet *outlet, pid_t tid, uint64_t start_ns);
/* The root of a trace of its own. */
struct span_place otlp_own_place(uint64_t key);
/* In the trace of a request. An id that is no trace id, as from x-request-id, is hashed. */
struct span_place otlp_place_in(const char *trace_id, uint64_t key);
bool otlp_is_trace_id(const char *text);

void otlp_add_loop(struct otlp_message *message, const struct loop_id *loop);
/* Accepts NULL. */
void otlp_add_code(struct otlp_message *message, const struct frame *frame);
void otlp_add_stack(struct otlp_message *message, struct stack stack, struct stack async_stack);
void otlp_add_route(struct otlp_message *message, const struct route_name *name);
/* The cause, the code, the evidence and the fix. */
void otlp_add_blame(struct otlp_message *message, const struct blame *blame, enum loop_role role);
void otlp_add_stall_key(struct otlp_message *message, uint64_t key);
void otlp_add_guilty(struct otlp_message *message, const struct guilty_request *guilty);
void otlp_add_stall(struct otlp_message *message, const struct stall *stall, uint64_t key);

/* As the conventions want it: NULL for a method that they do not list. */
const char *otlp_known_method(const char *method);
void otlp_add_method(struct otlp_message *message, const char *method);
