/*
 * Finds the name of the GraphQL operation that a request asks for, in its target or its body. That
 * name is all that it keeps, and it gives none unless the request is GraphQL's by its form.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GRAPHQL_NAME_SZ 64

struct graphql_word {
	char text[GRAPHQL_NAME_SZ];
	uint8_t sz;
	bool is_spoilt; /* too long, or no name */
};

/* All zeroes is a new one. Its members are graphql.c's own. */
struct graphql_scan {
	uint8_t body_state, parameter, document_state;
	uint8_t escape_cnt, quote_cnt;
	bool in_string, has_document, has_parameter;
	bool in_comment, in_literal, in_escape;
	uint32_t code, value_depth, document_depth;
	struct graphql_word key, word;
	char given[GRAPHQL_NAME_SZ], declared[GRAPHQL_NAME_SZ];
};

/* The parts of the body, in order. They may be cut anywhere, and need not be all. */
void graphql_scan_body(struct graphql_scan *scan, const char *bytes, size_t sz);
/* By what has been scanned so far. Leaves `out` as it is if there is no name. */
void graphql_copy_name(const struct graphql_scan *scan, char out[GRAPHQL_NAME_SZ]);
/* Likewise, by the query string of a request's target. */
void graphql_name_of_target(const char *target, char out[GRAPHQL_NAME_SZ]);
