/* A named frame. Frames are interned (see catalog.h), so equal frames are the same pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of the URL of each script that loopscope runs in a target. */
#define OWN_SCRIPT_PREFIX "node:loopscope/"

/* The generated_url of evaluated code. Its url and line are where it was evaluated. */
#define EVALUATED_URL "(evaluated code)"
/* The generated_url of a WebAssembly function, which has no url. */
#define WASM_URL "(WebAssembly)"

enum frame_kind {
	FRAME_JS,
	FRAME_NATIVE,
	FRAME_KERNEL,
};

/* Whose code it is. */
enum frame_origin {
	ORIGIN_UNKNOWN, /* could not be named */
	ORIGIN_APP,
	ORIGIN_PACKAGE, /* under node_modules: JavaScript, or a native addon */
	ORIGIN_RUNTIME, /* a node: module, the Node binary, a system library or the kernel */
	ORIGIN_BUILTIN, /* a JavaScript function that has no script, such as Array's shift */
	ORIGIN_REGEX, /* the machine code of a compiled regular expression */
	ORIGIN_GAP, /* stands for frames left out of a stack too deep to keep whole */
};

/* Lines and columns count from 1, and 0 is unknown. */
struct position {
	uint32_t line, column;
};

/* Strings are valid UTF-8, and NULL where unknown; `name` is never NULL. */
/* V8's name for the function that gives a class's fields their first values. */
#define FIELD_INITIALIZER_NAME "<instance_members_initializer>"

struct frame {
	enum frame_kind kind;
	enum frame_origin origin;
	const char *name;
	const char *url; /* a script's path or node: name; the binary of a native frame */
	const char *package;
	struct position at; /* what is executing */
	struct position defined_at; /* where the function starts */
	const char *source_text; /* the line at `at`, trimmed, and cut around the column if long */
	const char *generated_url; /* set where a source map gave the fields above */
	struct position generated_at;
	bool is_constructor; /* of a class */
	bool began_work; /* among async callers: no promise leads to it, but a callback in the heap
			  */
};

/* Innermost first. */
struct stack {
	const struct frame *const *frames;
	size_t cnt;
};

/* The innermost frame of the application, or else of a package; NULL if there is neither. */
static inline const struct frame *stack_caller(struct stack stack)
{
	const struct frame *in_package = NULL;

	for (size_t i = 0; i < stack.cnt; i++) {
		if (stack.frames[i]->origin == ORIGIN_APP)
			return stack.frames[i];
		if (stack.frames[i]->origin == ORIGIN_PACKAGE && !in_package)
			in_package = stack.frames[i];
	}
	return in_package;
}

static inline bool stack_has_application(struct stack stack)
{
	const struct frame *caller = stack_caller(stack);

	return caller && caller->origin == ORIGIN_APP;
}

/* Do both belong to one function, whatever line they are at? */
static inline bool frame_same_function(const struct frame *a, const struct frame *b)
{
	return a->name == b->name && a->url == b->url && a->defined_at.line == b->defined_at.line &&
	       a->defined_at.column == b->defined_at.column;
}
