#include "userspace/report/otlp/attributes.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/route.h"
#include "core/text.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define HALF_ID_DIGITS 16
#define STACK_LINES_MAX 32

/* Spreads the bits well, since samplers and load balancers go by a part of an id. */
static uint64_t mix(uint64_t a, uint64_t b)
{
	return fingerprint_word(fingerprint_word(fingerprint_word(1, a), b), a) ?: 1;
}

uint64_t otlp_key_of(const struct otlp_outlet *outlet, pid_t tid, uint64_t start_ns)
{
	return mix(mix(outlet->host_key, (uint64_t)real_id(tid)), start_ns);
}

struct span_place otlp_own_place(uint64_t key)
{
	return (struct span_place){ { key, mix(key, 1) }, mix(key, 2) };
}

bool otlp_is_trace_id(const char *text)
{
	size_t sz = strspn(text, "0123456789abcdefABCDEF");

	return sz == (size_t)2 * HALF_ID_DIGITS && !text[sz] && strspn(text, "0") < sz;
}

static uint64_t half_id(const char *digits)
{
	return strtoull(format_figure("%.*s", HALF_ID_DIGITS, digits).text, NULL, 16);
}

struct span_place otlp_place_in(const char *trace_id, uint64_t key)
{
	struct trace_id trace = { mix(fingerprint_text(0, trace_id), 1),
				  mix(fingerprint_text(1, trace_id), 2) };

	if (otlp_is_trace_id(trace_id))
		trace = (struct trace_id){ half_id(trace_id), half_id(trace_id + HALF_ID_DIGITS) };
	return (struct span_place){ trace, mix(key, trace.low) };
}

void otlp_add_loop(struct otlp_message *message, const struct loop_id *loop)
{
	otlp_add_count(message, "thread.id", (uint64_t)real_id(loop->tid));
	otlp_add_text(message, "loopscope.loop", loop->role == LOOP_WORKER ? "worker" : "main");
}

void otlp_add_code(struct otlp_message *message, const struct frame *frame)
{
	if (!frame)
		return;

	struct position at = view_position(frame);

	otlp_add_text(message, "code.function.name", view_function_name(frame));
	otlp_add_text(message, "code.file.path", frame->url);
	if (at.line)
		otlp_add_count(message, "code.line.number", at.line);
	if (at.column)
		otlp_add_count(message, "code.column.number", at.column);
}

/* In the form of V8's own stack traces, which backends know how to show. */
static void append_frames(char **text, struct stack stack, const char *mark)
{
	size_t line_cnt = 0;

	for (size_t i = 0; i < stack.cnt; i++) {
		const struct frame *frame = stack.frames[i];
		struct position at = view_position(frame);

		if (frame->kind != FRAME_JS)
			continue;
		if (line_cnt++ == STACK_LINES_MAX) {
			format_append(text, "\n    ... and further frames");
			return;
		}
		format_append(text, "%s    at %s%s (%s", *text ? "\n" : "", mark,
			      view_function_name(frame), frame->url ?: "<anonymous>");
		if (frame->url && at.line)
			format_append(text, ":%u:%u", at.line, MAX(at.column, 1));
		format_append(text, ")");
	}
}

void otlp_add_stack(struct otlp_message *message, struct stack stack, struct stack async_stack)
{
	char *text = NULL;

	append_frames(&text, stack, "");
	append_frames(&text, async_stack, "async ");
	otlp_add_own_text(message, "code.stacktrace", text);
}

const char *otlp_known_method(const char *method)
{
	static const char *const known[] = { "CONNECT", "DELETE", "GET", "HEAD",  "OPTIONS",
					     "PATCH",	"POST",	  "PUT", "QUERY", "TRACE" };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (text_equals(method, known[i]))
			return method;
	return NULL;
}

void otlp_add_method(struct otlp_message *message, const char *method)
{
	otlp_add_text(message, "http.request.method", otlp_known_method(method) ?: "_OTHER");
	if (!otlp_known_method(method))
		otlp_add_text(message, "http.request.method_original", method);
}

void otlp_add_route(struct otlp_message *message, const struct route_name *name)
{
	const char *route = name->route;
	const char *end = route_operation(route) ?: strchr(route, '\0');

	if (text_equals(name->method, GRPC_METHOD)) {
		otlp_add_text(message, "rpc.system.name", "grpc");
		otlp_add_text(message, "rpc.method", *route == '/' ? route + 1 : "_OTHER");
	} else if (name->method[0]) {
		otlp_add_method(message, name->method);
		if (*route == '/')
			otlp_add_own_text(message, "http.route",
					  must_format("%.*s", (int)(end - route), route));
	}
}

/* From a key of the JSON report: "loopscope.evidence.input_length" for "inputLength". */
static struct figure key_of(const char *prefix, const char *json_key)
{
	struct figure key = format_figure("loopscope.%s.", prefix);
	size_t sz = strlen(key.text);

	for (; *json_key && sz + 2 < sizeof(key.text); json_key++) {
		if (isupper((unsigned char)*json_key))
			key.text[sz++] = '_';
		key.text[sz++] = (char)tolower((unsigned char)*json_key);
	}
	key.text[sz] = '\0';
	return key;
}

static void add_evidence(struct otlp_message *message, const struct evidence *evidence)
{
	for (enum evidence_text i = 0; i < EVIDENCE_TEXT_CNT; i++)
		if (evidence->texts[i])
			otlp_add_text(message, key_of("evidence", evidence_text_keys[i]).text,
				      evidence->texts[i]);
	for (enum evidence_number i = 0; i < EVIDENCE_NUMBER_CNT; i++)
		if (evidence->numbers[i])
			(evidence_units[i] == NUMBER_OF_NS ? otlp_add_ms : otlp_add_count)(
				message, key_of("evidence", evidence_number_keys[i]).text,
				evidence->numbers[i]);
}

void otlp_add_blame(struct otlp_message *message, const struct blame *blame, enum loop_role role)
{
	otlp_add_text(message, "loopscope.cause", cause_names[blame->cause]);
	/* The code that happened to run is then not where to look. */
	if (blame_clears_code(blame)) {
		otlp_add_flag(message, "loopscope.not_code_fault", true);
	} else {
		otlp_add_code(message, blame->culprit);
		otlp_add_stack(message, blame->stack, blame->async_stack);
	}
	otlp_add_own_text(message, "loopscope.why", wording_explain(blame));
	otlp_add_own_text(message, "loopscope.fix", wording_advise(blame, role));
	add_evidence(message, &blame->evidence);
}

void otlp_add_stall_key(struct otlp_message *message, uint64_t key)
{
	otlp_add_text(message, "loopscope.stall.key", format_figure("%016" PRIx64, key).text);
}

void otlp_add_guilty(struct otlp_message *message, const struct guilty_request *guilty)
{
	const struct request_label *label = &guilty->label;

	if (!guilty->own_ns)
		return;
	otlp_add_own_text(message, "loopscope.stall.work",
			  wording_work(&label->name, label->name.route, &guilty->unit));
	otlp_add_text(message, "loopscope.stall.request_id", label->trace_id);
	otlp_add_flag(message, "loopscope.stall.work_inferred", guilty->inferred);
}

void otlp_add_stall(struct otlp_message *message, const struct stall *stall, uint64_t key)
{
	otlp_add_stall_key(message, key);
	otlp_add_ms(message, "loopscope.stall.duration_ms", stall->duration_ns);
	otlp_add_flag(message, "loopscope.stall.ongoing", stall->ongoing);
	otlp_add_flag(message, "loopscope.stall.may_be_longer", stall_may_be_longer(stall));
	otlp_add_loop(message, &stall->loop);
	otlp_add_blame(message, &stall->blame, stall->loop.role);
	otlp_add_guilty(message, &stall->request);
	for (enum breakdown_part part = 0; part < PART_CNT; part++)
		if (stall->breakdown_ns[part])
			otlp_add_ms(message, key_of("breakdown", part_keys[part]).text,
				    stall->breakdown_ns[part]);
}
