#include "userspace/requests/http2/head.h"

#include <stdio.h>

#include "core/route.h"
#include "userspace/requests/protocols/graphql.h"
#include "userspace/requests/protocols/http_stream.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define GRPC_UNKNOWN 2

/* A copy that surely ends. */
#define TEXT_OF(field) memcpy((char[sizeof(field)]){ 0 }, field, sizeof(field) - 1)

/* "/package.Service/Method" */
static bool names_grpc_method(const char *path)
{
	size_t service_sz = *path == '/' ? strspn(path + 1, NAME_LETTERS ".") : 0;
	const char *method = path + 1 + service_sz;

	return service_sz && *method == '/' && method[1] &&
	       !method[1 + strspn(method + 1, NAME_LETTERS)];
}

bool http2_read_request(const struct http2_record *record, struct message_head *out)
{
	const struct http2_fields *fields = &record->fields;
	const char *method = TEXT_OF(fields->method), *target = TEXT_OF(fields->target);
	const char *authority = TEXT_OF(fields->authority), *user_end = strrchr(authority, '@');
	const char *request_id = TEXT_OF(fields->request_id);

	*out = (struct message_head){ .asks_for_events = record->asks_for_events };
	authority = user_end ? user_end + 1 : authority;
	copy_printable(out->method, sizeof(out->method), method, strlen(method));
	copy_printable(out->host, sizeof(out->host), authority, strcspn(authority, "/?#"));
	path_of_target(out->path, sizeof(out->path), target);
	copy_printable(out->request_id, sizeof(out->request_id), request_id, strlen(request_id));
	if (!take_traceparent(TEXT_OF(fields->traceparent), out))
		memcpy(out->trace_id, out->request_id, sizeof(out->trace_id));
	graphql_name_of_target(target, out->operation);
	if (record->is_grpc && names_grpc_method(out->path))
		snprintf(out->method, sizeof(out->method), GRPC_METHOD);
	return *method;
}

/* -1 unless it is all digits. */
static int number_in(const char *text)
{
	return *text && !text[strspn(text, "0123456789")] ? (int)strtol(text, NULL, 10) : -1;
}

unsigned int http2_read_status(const struct http2_record *record, unsigned int status)
{
	const char *grpc_status = TEXT_OF(record->fields.grpc_status);
	int given = number_in(TEXT_OF(record->fields.status)), code = number_in(grpc_status);

	if (given >= HTTP_STATUS_OK)
		status = (unsigned int)given;
	/* As in gRPC's own clients, another HTTP status than 200 says more. */
	if (!*grpc_status || !code || (status && status != HTTP_STATUS_OK))
		return status;
	return GRPC_STATUS_BASE + (unsigned int)(code < 0 ? GRPC_UNKNOWN : code);
}
