/*
 * A census of one loop's heap, as events: EVENT_CENSUS, its classes, and then each holder followed
 * by the links of its chain. Names are those of classes, properties and variables, and never data.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum census_basis {
	CENSUS_REACHABLE, /* the objects that a root leads to */
	CENSUS_ROUGH, /* the same, but a collection or a limit disturbed the count */
	CENSUS_UPPER_BOUND, /* all that lies in the old generation, garbage included */
};

/* At the last reading and at the first. With only one reading, they are equal. */
struct census_figures {
	uint64_t cnt, earlier_cnt;
	uint64_t bytes,
		earlier_bytes; /* with the contents of Buffers, which lie outside the heap */
};

struct census_event {
	bool is_worker;
	enum census_basis basis;
	uint32_t reading_cnt;
	uint64_t window_ns; /* from the first reading to the last */
	struct census_figures total;
	struct census_figures stored; /* in the old generation's pages, garbage included */
	uint32_t full_gc_cnt; /* within the window */
	uint64_t limit_bytes; /* of the old generation; 0 if unknown */
	uint64_t swapped_bytes; /* of the process; what is in swap is left unread */
	uint64_t walk_ns,
		trace_ns; /* the last pass through the pages, and the last from the roots */
};

struct census_class_event {
	const char *name;
	const char *url; /* of a function or a module's scope; else NULL */
	uint32_t line; /* 0 if unknown */
	struct census_figures figures;
	uint64_t external_bytes; /* the part of its bytes that lies outside the heap */
};

/* The instances of one class that are held in one way. */
struct census_holder_event {
	const char *class_name;
	const char *url; /* as of a class */
	uint32_t line;
	struct census_figures figures; /* the bytes include all that they hold */
	uint32_t rise_cnt; /* how many readings found more bytes than the one before */
	uint64_t fall_bytes; /* the largest fall from one reading to the next */
	uint32_t part_of; /* counting from 1, the earlier holder whose bytes include these; or 0 */
};

/* Each with its JSON name. Recordings hold the numbers, so a new one goes at the end. */
#define LINK_KINDS(X)                                                                     \
	X(LINK_INTERNAL, "internal") /* a field of V8's own */                            \
	X(LINK_VARIABLE, "variable")                                                      \
	X(LINK_PROPERTY, "property")                                                      \
	X(LINK_ELEMENT, "element")                                                        \
	X(LINK_ENTRY, "entry") /* of a Map, a Set or an object used as a dictionary */    \
	X(LINK_WEAK_ENTRY, "weak-entry")                                                  \
	X(LINK_CLOSURE, "closure") /* from a function to the scope that it was made in */ \
	X(LINK_OUTER_SCOPE, "outer-scope")                                                \
	X(LINK_LOCAL, "local") /* of a suspended function */                              \
	X(LINK_REACTION, "reaction") /* from a pending promise to what waits for it */    \
	X(LINK_RESULT, "result") /* of a settled promise */                               \
	X(LINK_SLICE, "slice") /* from a part of a string to the whole */                 \
	X(LINK_CONCATENATION, "concatenation")                                            \
	X(LINK_BUFFER, "buffer") /* from a view to its ArrayBuffer */                     \
	X(LINK_GLOBAL, "global")                                                          \
	X(LINK_HANDLE, "handle") /* Node's C++ or an addon holds it */                    \
	X(LINK_STACK, "stack") /* a running function holds it */                          \
	X(LINK_RUNTIME, "runtime") /* one of V8's own roots */

#define AS_LINK_KIND(id, name) id,

enum link_kind {
	LINK_KINDS(AS_LINK_KIND)
};

/* One step of a chain, which runs from the held class outwards to a root. */
struct census_link_event {
	enum link_kind kind;
	const char *name; /* of the variable or property; NULL if there is none */
	const char *class_name; /* of the object that holds; NULL for a root */
	const char *url; /* of that scope or function; else NULL */
	uint32_t line;
	uint64_t cnt; /* such objects */
	uint64_t entry_cnt; /* in all of them, if they are collections; else in the list */
	bool is_list; /* what they hold is the start of a linked list */
	bool is_container; /* here things pile up: further out, the objects do not multiply */
};
