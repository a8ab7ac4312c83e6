/* Requests, their calls and the stalls that they met as spans. */
#include "core/text.h"
#include "userspace/report/otlp/attributes.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define SPAN_TRACE_ID OTLP_FIELD(1, "traceId")
#define SPAN_ID OTLP_FIELD(2, "spanId")
#define SPAN_PARENT_ID OTLP_FIELD(4, "parentSpanId")
#define SPAN_NAME OTLP_FIELD(5, "name")
#define SPAN_KIND OTLP_FIELD(6, "kind")
#define SPAN_START OTLP_FIELD(7, "startTimeUnixNano")
#define SPAN_END OTLP_FIELD(8, "endTimeUnixNano")
#define SPAN_ATTRIBUTES 9
#define SPAN_LINKS OTLP_LIST(13, "links")
#define SPAN_STATUS OTLP_FIELD(15, "status")
#define SPAN_FLAGS OTLP_FIELD(16, "flags")
#define LINK_TRACE_ID OTLP_FIELD(1, "traceId")
#define LINK_SPAN_ID OTLP_FIELD(2, "spanId")
#define STATUS_CODE OTLP_FIELD(3, "code")
#define STATUS_CODE_ERROR 2

/* Beside W3C's trace flags, in a span's `flags`. */
#define FLAG_REMOTENESS_KNOWN 0x100
#define FLAG_PARENT_IS_REMOTE 0x200

/* A wait for a file or a name gets a span from this part of its request on. */
#define NOTABLE_WAIT_DIVISOR 20
#define PORT_MAX 65535

enum span_kind {
	KIND_INTERNAL = 1,
	KIND_SERVER,
	KIND_CLIENT
};

struct span_head {
	struct span_place place;
	uint64_t parent; /* 0: none */
	uint32_t flags;
	enum span_kind kind;
	uint64_t start_ns, duration_ns;
};

static struct otlp_message begin_span(const struct otlp_outlet *outlet, struct span_head head)
{
	struct otlp_message span =
		otlp_message_with_attributes(outlet->encodings[OTLP_TRACES], SPAN_ATTRIBUTES);
	uint64_t start_ns = view_wall_ns(&outlet->anchor, head.start_ns);

	otlp_put_trace_id(&span, SPAN_TRACE_ID, head.place.trace);
	otlp_put_span_id(&span, SPAN_ID, head.place.span);
	if (head.parent)
		otlp_put_span_id(&span, SPAN_PARENT_ID, head.parent);
	otlp_put_flags(&span, SPAN_FLAGS, head.flags | TRACE_SAMPLED | FLAG_REMOTENESS_KNOWN);
	otlp_put_enum(&span, SPAN_KIND, head.kind);
	otlp_put_time(&span, SPAN_START, start_ns);
	otlp_put_time(&span, SPAN_END, start_ns + head.duration_ns);
	return span;
}

/* Frees `name`. */
static void send_span(const struct otlp_outlet *outlet, struct otlp_message *span, char *name)
{
	otlp_put_text(span, SPAN_NAME, name);
	free(name);
	outlet->take(outlet->context, OTLP_TRACES, otlp_message_finish(span));
}

static void put_link(struct otlp_message *span, struct span_place place)
{
	struct otlp_message link = otlp_message_new(span->encoding);

	otlp_put_trace_id(&link, LINK_TRACE_ID, place.trace);
	otlp_put_span_id(&link, LINK_SPAN_ID, place.span);
	otlp_put_message(span, SPAN_LINKS, &link);
}

static void put_error(struct otlp_message *span, const char *type)
{
	struct otlp_message status = otlp_message_new(span->encoding);

	otlp_put_enum(&status, STATUS_CODE, STATUS_CODE_ERROR);
	otlp_put_message(span, SPAN_STATUS, &status);
	otlp_add_text(span, "error.type", type);
}

/* From "host", "host:80", "[::1]:80" or the path of a Unix socket. */
static void add_server(struct otlp_message *span, const char *address, size_t sz)
{
	char *host = must_format("%.*s", (int)sz, address), *colon = strrchr(host, ':'), *end;
	bool is_bracketed = colon && colon > host && *host == '[' && colon[-1] == ']';
	unsigned long port = colon ? strtoul(colon + 1, &end, 10) : 0;

	if (port && port <= PORT_MAX && !*end && (is_bracketed || colon == strchr(host, ':'))) {
		colon[-is_bracketed] = '\0';
		otlp_add_text(span, "server.address", host + is_bracketed);
		otlp_add_count(span, "server.port", port);
	} else {
		otlp_add_text(span, "server.address", host);
	}
	free(host);
}

static char *stall_name(enum cause cause)
{
	return must_format("event loop stall: %s", cause_names[cause]);
}

void otlp_trace_stall(const struct otlp_outlet *outlet, const struct stall *stall)
{
	if (stall->ongoing || !outlet->make_room(outlet->context, OTLP_TRACES, 1))
		return;

	const char *trace_id = stall->request.label.trace_id;
	uint64_t key = otlp_key_of(outlet, stall->loop.tid, stall->start_ns);
	struct otlp_message span =
		begin_span(outlet, (struct span_head){ otlp_own_place(key), .kind = KIND_INTERNAL,
						       stall->start_ns, stall->duration_ns });

	otlp_add_stall(&span, stall, key);
	if (*trace_id)
		put_link(&span, otlp_place_in(trace_id, key));
	send_span(outlet, &span, stall_name(stall->blame.cause));
}

/* One request, while its spans are being sent. */
struct request_trace {
	const struct otlp_outlet *outlet;
	const struct kept_request *request;
	uint64_t key;
	struct span_place place;
	uint64_t child_cnt;
};

static struct span_head child_head(struct request_trace *trace, enum span_kind kind,
				   uint64_t start_ns, uint64_t duration_ns)
{
	uint64_t key = fingerprint_word(trace->key, ++trace->child_cnt);

	return (struct span_head){ otlp_place_in(trace->request->label.trace_id, key),
				   trace->place.span,
				   trace->request->parent.flags,
				   kind,
				   start_ns,
				   duration_ns };
}

static bool shows_stall(const struct met_stall *met)
{
	return met->id != 0;
}

static const char *relation_of(const struct met_stall *met)
{
	if (met->caused)
		return "caused";
	if (met->may_have_caused)
		return "may-have-caused";
	return met->behind_ns ? "waited" : "overlapped";
}

static void send_met_stall(struct request_trace *trace, const struct met_stall *met)
{
	const struct kept_request *request = trace->request;
	const struct known_stall *known = met->stall;
	uint64_t key = otlp_key_of(trace->outlet, known->tid, known->start_ns);
	uint64_t start_ns = known->start_ns, end_ns = start_ns + known->duration_ns;

	/* Of another's stall, only the part within the request's life has delayed it. */
	if (!met->caused) {
		start_ns = MAX(start_ns, request->start_ns);
		end_ns = MIN(end_ns, request->start_ns + request->duration_ns);
	}

	struct span_head head =
		child_head(trace, KIND_INTERNAL, start_ns, saturating_sub(end_ns, start_ns));

	/* The stall's log names this one. Other requests of the same trace need ids of their own.
	 */
	if (known->has_guilty && known->most_blamed_number == request->number)
		head.place = otlp_place_in(request->label.trace_id, key);

	struct otlp_message span = begin_span(trace->outlet, head);

	otlp_add_stall_key(&span, key);
	otlp_add_ms(&span, "loopscope.stall.duration_ms", known->duration_ns);
	otlp_add_text(&span, "loopscope.stall.relation", relation_of(met));
	if (met->behind_ns)
		otlp_add_ms(&span, "loopscope.stall.waited_ms", met->behind_ns);
	otlp_add_text(&span, "loopscope.cause", cause_names[known->cause]);
	otlp_add_flag(&span, "loopscope.not_code_fault", cause_is_environment(known->cause));
	otlp_add_code(&span, known->culprit);
	if (known->has_guilty)
		otlp_add_guilty(&span, &known->most_blamed);
	put_link(&span, otlp_own_place(key));
	send_span(trace->outlet, &span, stall_name(known->cause));
}

/* Returns the span's name. */
static char *add_database_call(struct otlp_message *span, const struct call_name *name)
{
	int word_sz = (int)strcspn(name->statement, " ");
	bool has_shape = word_sz && !text_equals(name->statement, STATEMENT_OTHERS);
	char *summary = must_format("%.*s", has_shape ? word_sz : 0, name->statement);

	otlp_add_text(span, "db.system.name", name->protocol);
	otlp_add_text(span, "db.query.text", has_shape ? name->statement : NULL);
	otlp_add_text(span, "db.query.summary", summary);
	add_server(span, name->target, strlen(name->target));
	return has_shape ? summary : format_append(&summary, "%s", name->protocol);
}

/* Likewise. The statement is as "GET host/users/:id". */
static char *add_remote_call(struct otlp_message *span, const struct call_name *name)
{
	const char *space = strchr(name->statement, ' ');

	if (!space || text_equals(name->statement, STATEMENT_OTHERS)) {
		add_server(span, name->target, strlen(name->target));
		return must_strdup(name->protocol);
	}

	const char *host = space + 1, *path = strchrnul(host, '/');
	struct figure method = format_figure("%.*s", (int)MIN(space - name->statement, METHOD_SZ),
					     name->statement);

	if (path > host)
		add_server(span, host, (size_t)(path - host));
	else
		add_server(span, name->target, strlen(name->target));
	if (text_equals(name->protocol, "grpc")) {
		otlp_add_text(span, "rpc.system.name", "grpc");
		otlp_add_text(span, "rpc.method", *path ? path + 1 : "_OTHER");
		return must_strdup(*path ? path + 1 : "grpc");
	}
	otlp_add_method(span, method.text);
	otlp_add_text(span, "url.template", path);
	return must_format("%s%s%s", otlp_known_method(method.text) ?: "HTTP", *path ? " " : "",
			   path);
}

static void send_calls(struct request_trace *trace, const struct call_use_event *calls)
{
	const struct call_name *name = &calls->name;
	struct otlp_message span = begin_span(
		trace->outlet, child_head(trace, KIND_CLIENT, calls->start_ns, calls->span_ns));
	char *title = (name->is_database ? add_database_call : add_remote_call)(&span, name);

	otlp_add_count(&span, "loopscope.call.count", calls->cnt);
	otlp_add_ms(&span, "loopscope.call.total_ms", calls->total_ns);
	if (calls->pool_wait_ns)
		otlp_add_ms(&span, "loopscope.call.pool_wait_ms", calls->pool_wait_ns);
	if (calls->unanswered_cnt)
		otlp_add_count(&span, "loopscope.call.unanswered_count", calls->unanswered_cnt);
	if (calls->failed_cnt) {
		otlp_add_count(&span, "loopscope.call.failed_count", calls->failed_cnt);
		put_error(&span, "_OTHER");
	}
	otlp_add_code(&span, stack_caller(name->caller));
	send_span(trace->outlet, &span, title);
}

/* A long wait that no call's span shows. */
static bool shows_wait(const struct kept_request *request, const struct request_part_event *part)
{
	uint64_t middle_ns = part->start_ns + part->duration_ns / 2;

	if (part->kind != REQUEST_IO || !part->target ||
	    part->duration_ns <= request->duration_ns / NOTABLE_WAIT_DIVISOR)
		return false;
	array_for_each(calls, &request->calls)
		if (middle_ns >= calls->start_ns && middle_ns <= calls->start_ns + calls->span_ns)
			return false;
	return true;
}

static void send_wait(struct request_trace *trace, const struct request_part_event *part)
{
	struct otlp_message span = begin_span(
		trace->outlet, child_head(trace, KIND_INTERNAL, part->start_ns, part->duration_ns));

	otlp_add_text(&span, "loopscope.io.target", part->target);
	otlp_add_flag(&span, "loopscope.io.inferred", part->inferred);
	send_span(trace->outlet, &span, must_strdup("wait for I/O"));
}

/* Returns the span's name. */
static char *add_request_name(struct otlp_message *span, const struct kept_request *request)
{
	const struct route_name *name = &request->label.name;
	bool has_route = name->route[0] == '/';
	struct figure status = format_figure("%u", http_status_of(request->status));

	otlp_add_route(span, name);
	if (text_equals(name->method, GRPC_METHOD)) {
		if (http_status_of(request->status) == http_status_of(GRPC_STATUS_BASE)) {
			status = format_grpc_status(grpc_status_of(request->status));
			otlp_add_text(span, "rpc.status_code", status.text);
		}
	} else if (name->method[0]) {
		otlp_add_text(span, "url.path", request->label.path);
		otlp_add_text(span, "url.scheme", request->is_tls ? "https" : "http");
		if (request->status)
			otlp_add_count(span, "http.response.status_code",
				       http_status_of(request->status));
	}
	if (request->failed)
		put_error(span, status_is_failure(request->status)
					? status.text
					: request_outcome_names[request->outcome]);
	if (!name->method[0])
		return must_strdup(name->route);
	if (text_equals(name->method, GRPC_METHOD))
		return must_strdup(has_route ? name->route + 1 : "grpc");
	return must_format("%s%s%s", otlp_known_method(name->method) ?: "HTTP",
			   has_route ? " " : "", has_route ? name->route : "");
}

static void send_request(const struct request_trace *trace)
{
	static const char *const part_attributes[REQUEST_PART_KIND_CNT] = {
		[REQUEST_QUEUE] = "loopscope.request.queue_ms",
		[REQUEST_OWN] = "loopscope.request.own_ms",
		[REQUEST_GC] = "loopscope.request.gc_ms",
		[REQUEST_BEHIND] = "loopscope.request.behind_ms",
		[REQUEST_IO] = "loopscope.request.io_wait_ms",
		[REQUEST_OTHER_WAIT] = "loopscope.request.other_wait_ms",
	};
	const struct kept_request *request = trace->request;
	struct trace_parent parent = request->parent;
	struct otlp_message span = begin_span(
		trace->outlet,
		(struct span_head){ trace->place, parent.span_id,
				    parent.flags | (parent.span_id ? FLAG_PARENT_IS_REMOTE : 0),
				    request->label.name.method[0] ? KIND_SERVER : KIND_INTERNAL,
				    request->start_ns, request->duration_ns });
	char *name = add_request_name(&span, request);

	otlp_add_count(&span, "thread.id", (uint64_t)real_id(request->tid));
	otlp_add_text(&span, "loopscope.request.id",
		      request->request_id ?: request->label.trace_id);
	otlp_add_text(&span, "loopscope.request.sdk_trace_id", request->sdk_trace_id);
	otlp_add_text(&span, "loopscope.request.outcome", request_outcome_names[request->outcome]);
	otlp_add_flag(&span, "loopscope.request.inferred", request->inferred);
	otlp_add_own_text(&span, "loopscope.why", wording_request_time(request));
	for (size_t kind = 0; kind < REQUEST_PART_KIND_CNT; kind++)
		if (request->breakdown_ns[kind])
			otlp_add_ms(&span, part_attributes[kind], request->breakdown_ns[kind]);
	send_span(trace->outlet, &span, name);
}

static size_t count_spans(const struct kept_request *request)
{
	size_t cnt = 1 + request->calls.cnt;

	array_for_each(met, &request->stalls)
		cnt += shows_stall(met);
	array_for_each(part, &request->parts)
		cnt += shows_wait(request, part);
	return cnt;
}

void otlp_trace_request(const struct otlp_outlet *outlet, const struct kept_request *request)
{
	bool is_unsampled = request->parent.span_id && !(request->parent.flags & TRACE_SAMPLED);

	if ((is_unsampled && !outlet->sends_unsampled) ||
	    !outlet->make_room(outlet->context, OTLP_TRACES, count_spans(request)))
		return;

	/* Several may arrive in one read, so the number tells them apart. */
	uint64_t key = fingerprint_word(otlp_key_of(outlet, request->tid, request->start_ns),
					request->number);
	struct request_trace trace = { outlet, request, key,
				       .place = otlp_place_in(request->label.trace_id, key) };

	send_request(&trace);
	array_for_each(met, &request->stalls)
		if (shows_stall(met))
			send_met_stall(&trace, met);
	array_for_each(calls, &request->calls)
		send_calls(&trace, calls);
	array_for_each(part, &request->parts)
		if (shows_wait(request, part))
			send_wait(&trace, part);
}

void otlp_trace_slow_io(const struct otlp_outlet *outlet, const struct slow_io *operation)
{
	if (operation->is_of_request || !outlet->make_room(outlet->context, OTLP_TRACES, 1))
		return;

	uint64_t start_ns = saturating_sub(operation->end_ns, operation->duration_ns);
	/* Several may start in one write, or end in one read. */
	uint64_t key = fingerprint_text(otlp_key_of(outlet, operation->loop.tid, start_ns),
					operation->target);
	struct otlp_message span = begin_span(
		outlet,
		(struct span_head){ otlp_own_place(fingerprint_word(key, operation->end_ns)),
				    .kind = operation->kind == SLOW_IO_FILE ? KIND_INTERNAL
									    : KIND_CLIENT,
				    start_ns, operation->duration_ns });

	otlp_add_loop(&span, &operation->loop);
	otlp_add_text(&span, "loopscope.io.kind", slow_io_names[operation->kind]);
	otlp_add_text(&span, "loopscope.io.target", operation->target);
	otlp_add_text(&span, "loopscope.io.method", operation->method);
	otlp_add_flag(&span, "loopscope.io.ongoing", operation->ongoing);
	if (operation->status)
		otlp_add_count(&span, "http.response.status_code",
			       http_status_of(operation->status));
	if (operation->error || operation->status >= FIRST_ERROR_STATUS)
		put_error(&span, operation->error ?: format_status(operation->status).text);
	otlp_add_code(&span, stack_caller(operation->caller));
	otlp_add_stack(&span, operation->caller, (struct stack){ 0 });
	send_span(outlet, &span, must_format("slow I/O: %s", slow_io_names[operation->kind]));
}
