#include "userspace/requests/calls/resolver.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "core/hash.h"

#define QUERIES_MAX 8192

struct dns_query {
	UT_hash_handle hh;
	uint64_t argument; /* of its callback */
	struct operation operation;
	char name[OPERATION_NAME_SZ];
};

void resolver_watch_release(struct resolver_watch *resolver)
{
	hash_free_all(resolver->queries, free);
}

/* Takes it out of the table; NULL if it is not there. */
static struct dns_query *take_out(struct resolver_watch *resolver, uint64_t argument)
{
	struct dns_query *query = hash_find(resolver->queries, argument, argument);

	if (query)
		HASH_DEL(resolver->queries, query);
	return query;
}

void resolver_watch_take_query(struct resolver_watch *resolver,
			       const struct query_sent_record *record)
{
	free(take_out(resolver, record->argument));
	if (HASH_COUNT(resolver->queries) == QUERIES_MAX)
		free(take_out(resolver, resolver->queries->argument));

	struct dns_query *query = must_calloc(1, sizeof(*query));

	query->argument = record->argument;
	query->operation =
		operation_begin(resolver->origin, record->header.time_ns, record->beginning);
	if (record->address_sz)
		inet_ntop(record->address_sz == sizeof(struct in_addr) ? AF_INET : AF_INET6,
			  record->name, query->name, sizeof(query->name));
	else
		snprintf(query->name, sizeof(query->name), "%s", record->name);
	HASH_ADD(hh, resolver->queries, argument, sizeof(query->argument), query);
}

/* By ares_status_t, as Node names them. */
static const char *error_of(int64_t status)
{
	static const char *const names[] = {
		[1] = "ENODATA",   [2] = "EFORMERR",	[3] = "ESERVFAIL",     [4] = "ENOTFOUND",
		[5] = "ENOTIMP",   [6] = "EREFUSED",	[8] = "EBADNAME",      [10] = "EBADRESP",
		[12] = "ETIMEOUT", [24] = "ECANCELLED", [11] = "ECONNREFUSED",
	};

	if (!status)
		return NULL;
	return (uint64_t)status < ARRAY_SIZE(names) && names[status] ? names[status]
								     : "unknown error";
}

static void report_if_slow(const struct resolver_watch *resolver, const struct dns_query *query,
			   struct ending ending, const char *error)
{
	if (operation_is_slow(resolver->origin, &query->operation, ending))
		operation_report(resolver->origin, &query->operation, ending,
				 (struct slow_io_event){ .kind = SLOW_IO_DNS,
							 .target = query->name,
							 .error = error,
							 .ongoing = !ending.resumed_ns });
}

void resolver_watch_take_answer(struct resolver_watch *resolver,
				const struct query_answered_record *record)
{
	struct dns_query *query = take_out(resolver, record->argument);
	struct ending ending = { record->unready_ns, .resumed_ns = record->header.time_ns };
	char awaited[OPERATION_NAME_SZ + 16];

	if (!query)
		return;
	report_if_slow(resolver, query, ending, error_of(record->status));
	snprintf(awaited, sizeof(awaited), "%s (DNS query)", query->name);
	operation_resume(resolver->origin, &query->operation, ending, awaited);
	free(query);
}

void resolver_watch_look(struct resolver_watch *resolver, uint64_t known_ns)
{
	for (const struct dns_query *query = resolver->queries;
	     query && operation_name_if_old(resolver->origin, &query->operation, known_ns);
	     query = query->hh.next)
		;
}

void resolver_watch_report_open(struct resolver_watch *resolver, uint64_t unready_ns)
{
	for (const struct dns_query *query = resolver->queries; query; query = query->hh.next)
		report_if_slow(resolver, query, (struct ending){ .ready_ns = unready_ns }, NULL);
}
