#include "userspace/capture/inspector/sources.h"

#include <stdio.h>

#include "cdp/fields.h"
#include "core/hash.h"
#include "core/text.h"
#include "symbols/js_site.h"
#include "symbols/source_map/source_maps.h"
#include "symbols/source_map/urls.h"

#define LINES_KEPT_MAX 8192
#define WANTED_MAX 24
/* A long call to a builtin gathers more ticks than these, so colder lines need not be read. */
#define HOT_LINE_TICKS 2
#define HOT_NODE_HITS 4
#define KEY_SZ 1200
#define EVAL_URL "[eval]"

struct source_line {
	UT_hash_handle hh;
	struct line_reading reading;
	char text[JS_SITE_TEXT_MAX + 1]; /* trimmed; empty if unknown */
	struct position at; /* where that starts */
	bool constructs_error;
	const struct frame *hidden; /* where the key is that of a hidden loop */
	char key[];
};

struct sources {
	struct catalog *catalog;
	struct source_maps *maps; /* may be NULL */
	struct source_line *lines; /* oldest first */
};

/* In the function of `node`: a line, or else wherever it calls `callee`. */
struct wanted_line {
	const struct v8_profile_node *node;
	uint32_t line;
	const char *callee;
	uint32_t ticks;
};

typedef ARRAY_OF(struct wanted_line) site_list;

struct sources *sources_new(struct catalog *catalog, const struct process *process,
			    const struct warner *warner)
{
	return must_new(struct sources, .catalog = catalog,
			.maps = process ? source_maps_new(process, warner) : NULL);
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	hash_free_all(sources->lines, free);
	source_maps_free(sources->maps);
	free(sources);
}

void sources_claim_names(struct sources *sources, bool of_stall)
{
	catalog_claim(sources->catalog, of_stall ? NAME_CLAIM_SURE : (struct name_claim){ 0 });
}

bool node_is_users(const struct v8_profile_node *node)
{
	return node->kind == NODE_SCRIPT && !text_starts_with(node->url, "node:");
}

static void make_key(char key[KEY_SZ], const struct wanted_line *site)
{
	const struct v8_profile_node *node = site->node;

	snprintf(key, KEY_SZ, "%u:%.64s:%u:%u:%s", site->line, site->callee ? site->callee : "",
		 node->defined_at.line, node->defined_at.column, node->url);
}

static const struct source_line *find_line(const struct sources *sources,
					   const struct wanted_line *site)
{
	struct source_line *found;
	char key[KEY_SZ];

	make_key(key, site);
	HASH_FIND_STR(sources->lines, key, found);
	return found;
}

/* V8 gives no line for a caller, but the callee's name can be looked for in it. */
static struct wanted_line site_of_call(const struct v8_profile_node *node)
{
	const char *dot = strrchr(node->name, '.'), *name = dot ? dot + 1 : node->name;

	/* Every synchronous function of zlib is one wrapper. */
	if (text_equals(node->url, "node:zlib"))
		name = "Sync";
	return (struct wanted_line){ .node = node->parent, .callee = name[0] ? name : NULL };
}

static bool is_hot(const struct v8_profile_node *node, const struct line_ticks *line)
{
	return line->ticks >= HOT_LINE_TICKS || node->hit_cnt >= HOT_NODE_HITS;
}

/* Lines decide a cause, and so come before calls. */
static int most_wanted_first(const void *left, const void *right)
{
	const struct wanted_line *a = left, *b = right;

	if (!a->callee != !b->callee)
		return COMPARE(!b->callee, !a->callee);
	return COMPARE(b->ticks, a->ticks);
}

static void add_wanted(cJSON *wanted, const struct wanted_line *site)
{
	const struct v8_profile_node *node = site->node;
	char *path = text_equals(node->url, EVAL_URL) ? must_strdup(EVAL_URL)
						      : url_script_path(node->url);
	char key[KEY_SZ];
	cJSON *json;

	if (!path)
		return;
	make_key(key, site);
	json = params_with("key", cJSON_CreateString(key));
	cJSON_AddStringToObject(json, "path", path);
	cJSON_AddNumberToObject(json, "line", site->line);
	if (site->callee)
		cJSON_AddStringToObject(json, "callee", site->callee);
	cJSON_AddNumberToObject(json, "functionLine", MAX(node->defined_at.line, 1));
	cJSON_AddNumberToObject(json, "functionColumn", MAX(node->defined_at.column, 1));
	cJSON_AddItemToArray(wanted, json);
	free(path);
}

static bool is_applications(const struct v8_profile_node *node)
{
	char package[PACKAGE_NAME_SZ];

	return node && node_is_users(node) && !text_package_of(node->url, package);
}

static void list_unread(const struct sources *sources, const struct v8_profile_node *node,
			site_list *out)
{
	const struct v8_profile_node *script = node->kind == NODE_SCRIPT ? node : node->parent;
	struct wanted_line call = site_of_call(node);

	array_for_each(line, &node->lines) {
		struct wanted_line site = { script, line->line, NULL, line->ticks };

		if (script && node_is_users(script) && is_hot(node, line) &&
		    !find_line(sources, &site))
			*array_push(out) = site;
	}
	/* Only a call out of the application, or to a hot function of it, can be a culprit. */
	call.ticks = is_applications(node) ? node->hit_cnt : node->total_cnt;
	if (call.callee && call.ticks >= HOT_NODE_HITS && is_applications(call.node) &&
	    !find_line(sources, &call))
		*array_push(out) = call;
}

cJSON *sources_wanted(const struct sources *sources, const struct v8_profile *profile)
{
	cJSON *wanted = cJSON_CreateArray();
	site_list sites = { 0 };

	array_for_each(node, &profile->nodes)
		list_unread(sources, node, &sites);
	array_sort(&sites, most_wanted_first);
	array_for_each(site, &sites)
		if (cJSON_GetArraySize(wanted) < WANTED_MAX)
			add_wanted(wanted, site);
	array_free(&sites);
	return wanted;
}

static bool is_builtin_error(const char *name)
{
	return text_equals(name, "Error") || text_equals(name, "TypeError") ||
	       text_equals(name, "RangeError");
}

static void keep_text(struct source_line *line, const char *text)
{
	static const char blanks[] = " \t\r";
	size_t indent = strspn(text, blanks), sz;

	line->at.column = (uint32_t)indent + 1;
	text_copy_valid(line->text, sizeof(line->text), text + indent);
	for (sz = strlen(line->text); sz && strchr(blanks, line->text[sz - 1]); sz--)
		line->text[sz - 1] = '\0';
}

/* NULL if the key is known already. */
static struct source_line *add_line(struct sources *sources, const char *key)
{
	struct source_line *line;

	HASH_FIND_STR(sources->lines, key, line);
	if (line)
		return NULL;
	line = must_calloc(1, sizeof(*line) + strlen(key) + 1);
	memcpy(line->key, key, strlen(key));
	HASH_ADD_STR(sources->lines, key, line);
	return line;
}

static void learn_line(struct sources *sources, const char *key, const cJSON *answer)
{
	const char *text = field_text(answer, "text");
	bool whole = cJSON_IsTrue(field_of(answer, "whole"));
	struct source_line *line = add_line(sources, key);

	if (!line)
		return;
	line->reading =
		text ? line_read(text, whole) : (struct line_reading){ .work = WORK_UNREAD };
	line->at.line = (uint32_t)field_count(answer, "line", INT32_MAX);
	line->constructs_error = is_builtin_error(field_text(answer, "base"));
	if (line->constructs_error)
		line->reading.work = WORK_ERROR;
	if (text && whole)
		keep_text(line, text);
}

void sources_learn(struct sources *sources, const cJSON *wanted, const cJSON *texts)
{
	const cJSON *answer = cJSON_IsArray(texts) ? texts->child : NULL;

	if (HASH_COUNT(sources->lines) >= LINES_KEPT_MAX)
		hash_free_all(sources->lines, free);
	for (const cJSON *site = wanted->child; site && answer; site = site->next) {
		learn_line(sources, field_text_or(site, "key", ""), answer);
		answer = answer->next;
	}
}

const struct line_reading *sources_reading(const struct sources *sources,
					   const struct v8_profile_node *node,
					   const struct line_ticks *line)
{
	static const struct line_reading plain = { .work = WORK_PLAIN };
	static const struct line_reading unread = { .work = WORK_UNREAD };
	const struct source_line *known =
		find_line(sources, &(struct wanted_line){ .node = node, .line = line->line });

	if (known)
		return &known->reading;
	if (!node_is_users(node) || text_starts_with(node->url, "wasm://"))
		return &plain;
	return is_hot(node, line) ? &unread : &plain;
}

static const struct frame *line_frame(struct sources *sources, const struct v8_profile_node *node,
				      uint32_t line, const struct source_line *known)
{
	struct js_site original = { 0 }, site = {
		.kind = JS_SITE_SCRIPT,
		.name = node->name,
		.url = node->url,
		.script_id = -1,
		.defined_at = node->defined_at,
		.is_constructor = known && known->constructs_error,
	};

	/* V8 gives no column, so a map is asked where the line's code starts, unless minified. */
	if (known && known->at.column)
		site.at = known->at;

	bool mapped = sources->maps && source_maps_translate(sources->maps, NULL, &site, &original);

	original.at.column = 0;
	site.at = (struct position){ line, 0 };
	site.source_text = known && known->text[0] ? known->text : NULL;
	return script_frame(sources->catalog, &site, mapped ? &original : NULL);
}

static void make_loop_key(char key[KEY_SZ], const char *caller_path, uint32_t line)
{
	snprintf(key, KEY_SZ, "loop:%u:%s", line, caller_path);
}

static void learn_loop(struct sources *sources, const cJSON *json)
{
	const cJSON *caller = field_of(json, "caller"), *body = field_of(json, "body"), *text;
	struct v8_profile_node function = {
		.kind = NODE_SCRIPT,
		.name = (char *)field_text_or(json, "name", ""),
		.url = (char *)field_text_or(json, "path", ""),
		.defined_at = { (uint32_t)field_count(json, "functionLine", INT32_MAX),
				(uint32_t)field_count(json, "functionColumn", INT32_MAX) }
	};
	struct source_line *line;
	char key[KEY_SZ];

	make_loop_key(key, field_text_or(caller, "path", ""),
		      (uint32_t)field_count(caller, "line", INT32_MAX));
	line = add_line(sources, key);
	if (!line) {
		/* A line that calls several, as Node's timers do, is no clue to any. */
		HASH_FIND_STR(sources->lines, key, line);
		if (line)
			line->hidden = NULL;
		return;
	}
	cJSON_ArrayForEach(text, body) if (!cJSON_IsString(text) ||
					   line_read(text->valuestring, true).work != WORK_PLAIN)
		line->reading.work = WORK_AMBIGUOUS;
	line->at.line = (uint32_t)field_count(json, "line", INT32_MAX);
	keep_text(line, field_text_or(json, "text", ""));
	line->hidden = line_frame(sources, &function, line->at.line, line);
}

void sources_learn_loops(struct sources *sources, const cJSON *loops)
{
	const cJSON *loop;

	cJSON_ArrayForEach(loop, loops) if (HASH_COUNT(sources->lines) < 2 * LINES_KEPT_MAX)
		learn_loop(sources, loop);
}

struct hidden_loop sources_hidden_loop(const struct sources *sources,
				       const struct v8_profile_node *node,
				       const struct line_ticks *line)
{
	const struct source_line *call =
		find_line(sources, &(struct wanted_line){ .node = node, .line = line->line });
	struct source_line *found;
	char key[KEY_SZ], *path;

	/* The line may have work of its own, such as a builtin that takes the function's result. */
	if (line->ticks < HOT_NODE_HITS ||
	    (call && (call->reading.work != WORK_PLAIN || strstr(call->text, ")."))))
		return (struct hidden_loop){ 0 };
	path = script_shown_url(node->url);
	make_loop_key(key, path, line->line);
	free(path);
	HASH_FIND_STR(sources->lines, key, found);
	return found ? (struct hidden_loop){ found->hidden, &found->reading }
		     : (struct hidden_loop){ 0 };
}

/* A pattern that is not written on the calling line may have been built from data. */
static const struct frame *regex_frame(struct sources *sources, const struct v8_profile_node *node,
				       uint32_t line)
{
	const struct source_line *call =
		node->parent ? find_line(sources, &(struct wanted_line){ .node = node->parent,
									 .line = line })
			     : NULL;

	if (call && text_equals(call->reading.regex, node->name))
		return script_regex_frame(sources->catalog, node->name);
	return script_regex_shape_frame(sources->catalog, node->name);
}

const struct frame *sources_frame(struct sources *sources, const struct v8_profile_node *node,
				  uint32_t line)
{
	if (node->kind == NODE_SCRIPT)
		return line_frame(
			sources, node, line,
			find_line(sources, &(struct wanted_line){ .node = node, .line = line }));
	if (node->kind == NODE_REGEX)
		return regex_frame(sources, node, line);
	/* The getter that formats an Error's stack. */
	if (text_equals(node->name, "get stack"))
		return sources_builtin(sources, &(struct line_reading){ .work = WORK_ERROR });
	return catalog_frame(sources->catalog,
			     &(struct frame){ .kind = FRAME_NATIVE,
					      .origin = ORIGIN_RUNTIME,
					      .name = node->name[0] ? node->name : "(anonymous)" });
}

const struct frame *sources_caller(struct sources *sources, const struct v8_profile_node *node)
{
	struct wanted_line call = site_of_call(node);
	const struct source_line *known = call.callee ? find_line(sources, &call) : NULL;

	if (!known || !known->at.line)
		return sources_frame(sources, call.node, 0);
	return line_frame(sources, call.node, known->at.line, known);
}

const struct frame *sources_builtin(struct sources *sources, const struct line_reading *reading)
{
	static const char *const names[WORK_CNT] = {
		[WORK_JSON_PARSE] = "JSON.parse",
		[WORK_JSON_STRINGIFY] = "JSON.stringify",
		[WORK_ATOMICS_WAIT] = "Atomics.wait",
		[WORK_ERROR] = "Error",
	};

	if (reading->work == WORK_REGEX)
		return script_regex_frame(sources->catalog, reading->regex);
	if (!names[reading->work])
		return NULL;
	return catalog_frame(sources->catalog, &(struct frame){ .kind = FRAME_JS,
								.origin = ORIGIN_BUILTIN,
								.name = names[reading->work] });
}
