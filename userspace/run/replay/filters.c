#include "userspace/run/replay/filters.h"

#include <stdio.h>

#include "core/hash.h"
#include "core/text.h"
#include "userspace/analysis/analysis.h"

#define NAME_SZ (METHOD_SZ + REQUEST_PATH_SZ)

/* A segment may yet become a parameter when routes are joined, so only the text around counts. */
static bool may_match(const char *text, const struct request_name *request)
{
	char name[NAME_SZ];

	snprintf(name, sizeof(name), "%s %s", request->method ?: "", request->route);
	for (const char *id; (id = strpbrk(text, ":[*")); text = strchrnul(id, '/'))
		if (!memmem(name, strlen(name), text, (size_t)(id - text)))
			return false;
	return strstr(name, text);
}

static bool matches(const char *text, const struct route_name *route)
{
	char name[NAME_SZ];

	snprintf(name, sizeof(name), "%s %s", route->method, route->route);
	return strstr(name, text);
}

static bool is_blamed(const struct request_filter *filter, uint64_t number)
{
	for (size_t i = 0; i < MIN(filter->blamed_cnt, BLAMES_MAX); i++)
		if (filter->blamed[i] == number)
			return true;
	return false;
}

static bool passes_for_stall(struct request_filter *filter, const struct event *event)
{
	uint64_t number = event->context_id;

	switch (event->kind) {
	case EVENT_BLAME:
		if (event->blame.turn == filter->turn && !is_blamed(filter, number))
			filter->blamed[filter->blamed_cnt++ % BLAMES_MAX] = number;
		return true;
	case EVENT_REQUEST_PART:
		if (event->request_part.kind == REQUEST_BEHIND &&
		    event->request_part.turn == filter->turn) {
			filter->met_cnt += number != filter->last_behind;
			filter->last_behind = number;
		}
		return true;
	case EVENT_REQUEST:
		if (number != filter->last_behind && !is_blamed(filter, number))
			return false;
		filter->met_cnt += number != filter->last_behind;
		filter->failed_cnt +=
			request_has_failed(event->request.outcome, event->request.status);
		return true;
	case EVENT_ROUTE:
	case EVENT_CALLS:
	case EVENT_ROUTE_CALLS:
	case EVENT_POOL:
		return false;
	default:
		return true;
	}
}

bool request_filter_passes(struct request_filter *filter, const struct event *event)
{
	return (!filter->turn || passes_for_stall(filter, event)) &&
	       (!filter->route || event->kind != EVENT_REQUEST ||
		may_match(filter->route, &event->request.name));
}

void request_filter_finish(const struct request_filter *filter, struct request_report *report)
{
	size_t route_cnt = 0, kept_cnt = 0;

	if (filter->turn) {
		report->of_one_stall = true;
		report->cnt = filter->met_cnt;
		report->failed_cnt = filter->failed_cnt;
		report->routes.cnt = 0;
	}
	if (!filter->route)
		return;
	array_for_each(route, &report->routes)
		if (matches(filter->route, &route->name))
			report->routes.items[route_cnt++] = *route;
	array_for_each(request, &report->kept) {
		if (matches(filter->route, &request->label.name))
			report->kept.items[kept_cnt++] = *request;
		else
			kept_request_release(request);
	}
	report->only_route = filter->route;
	report->routes.cnt = route_cnt;
	report->kept.cnt = kept_cnt;
}

struct other_process {
	UT_hash_handle hh;
	pid_t pid;
};

static bool is_wanted(const struct service_filter *filter, const struct process_event *process)
{
	char *service = service_of(process);
	bool wanted = text_equals(service, filter->service);

	free(service);
	return wanted;
}

bool service_filter_passes(struct service_filter *filter, const struct event *event)
{
	struct other_process *other;

	/* The processes share one buffer, so any of them may have lost events. */
	if (!filter->service || !event->pid || event->kind == EVENT_LOSS)
		return true;
	HASH_FIND_INT(filter->others, &event->pid, other);
	if (event->kind != EVENT_PROCESS)
		return !other;

	bool wanted = is_wanted(filter, &event->process);

	if (wanted && other) {
		HASH_DEL(filter->others, other);
		free(other);
	} else if (!wanted && !other) {
		other = must_copy(&(struct other_process){ .pid = event->pid }, sizeof(*other));
		HASH_ADD_INT(filter->others, pid, other);
	}
	return wanted;
}

void service_filter_release(struct service_filter *filter)
{
	hash_free_all(filter->others, free);
}
