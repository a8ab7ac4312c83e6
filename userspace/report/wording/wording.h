/* A report in words, the same in every format. The caller frees each result. */
#pragma once

#include "userspace/report/wording/format.h"

struct cause_wording {
	const char *noun; /* "a JSON conversion" */
	const char *activity; /* of a busy thread: "converting JSON"; NULL for plain computing */
	const char *explanation, *advice; /* patterns for phrase_fill() */
	const char *worker_advice; /* where the advice is to use a worker; else NULL */
};

extern const struct cause_wording *const cause_wordings[CAUSE_CNT];

/* The evidence, as whole sentences. It holds the target's text, unescaped. */
char *wording_explain(const struct blame *blame);
char *wording_advise(const struct blame *blame, enum loop_role role);
/* For a cause that takes much time in short turns, and so never blocks for long. */
char *wording_advise_advisory(const struct advisory *advisory);

/* "14 stalls, 4.31 s in total, worst 355 ms" */
char *wording_finding_size(const struct finding *finding);
/* The sentence with which the headline tells of a finding that is no stall. */
char *wording_finding_headline(const struct finding *finding);
/* "62% of the time was lost because " and the clause, which it frees. */
char *wording_machine_share(const struct blame *blame, char *clause);
/* "22% of the time (2.25 s), 61% of its ordinary work" */
char *wording_advisory_size(const struct advisory *advisory);
/* "No stall of 50 ms or more in 10.0 s" */
char *wording_no_stall(const struct report *report);
/* "For 2 s or more, a fault could have been missed: events were lost." */
char *wording_blind_time(const struct report *report);

/* The words that go with a report's state. */
struct headline {
	char *text;
	ARRAY_OF(char *) remarks; /* sentences on what was not seen, or what else deserves a look */
};

struct headline headline_of(const struct report *report);
void headline_release(struct headline *headline);

extern const char *const request_outcome_names[];
extern const char *const request_part_names[REQUEST_PART_KIND_CNT];

/* "POST /import", with a route or a path. */
char *wording_request(const struct route_name *name, const char *path);
/* The same with its unit of work, or that alone. */
char *wording_work(const struct route_name *name, const char *path, const struct unit_label *unit);
extern const char *const unit_kind_names[];
/* "a JSON.parse of POST /import" */
char *wording_known_stall(const struct known_stall *stall);
/* The same, for a request that may have had a share in it. */
char *wording_waited_behind(const struct met_stall *met);
/* "94 ms: 9 ms in its own code; 85 ms waiting for 127.0.0.1:5432" */
char *wording_request_time(const struct kept_request *request);
/* What was seen but not followed to an answer; NULL if there was nothing. */
char *wording_unfollowed(const struct request_report *requests);
/* "55 requests to GET /me have had no response, the oldest for 5.9 s" */
char *wording_route_finding(const struct route_finding *finding);
char *wording_advise_route(const struct route_finding *finding);

/* For the findings about outgoing calls. */
char *wording_explain_calls(const struct blame *blame);
char *wording_advise_calls(const struct blame *blame);
/* "301 × SELECT … FROM items WHERE order_id = ?" */
char *wording_calls(uint64_t cnt, const struct call_name *name);
/* "itemsOf (orders.js:15)" */
char *wording_line(const struct frame *frame);
/* "json-heavy in parse (orders.js:15)" */
char *wording_cause_and_line(const struct blame *blame);

/* What follows what; how strongly; and both, with a caution. */
char *resonance_link(const struct resonance *resonance);
char *resonance_effect(const struct resonance *resonance);
char *resonance_message(const struct resonance *resonance);

/*
 * Fills evidence into a sentence. In a pattern, {key} stands for the evidence with that JSON key,
 * and [a part in brackets] is left out unless all of its keys are known. Brackets do not nest.
 * NULL if a key outside brackets is not known.
 */
char *phrase_fill(const char *pattern, const struct evidence *evidence);
