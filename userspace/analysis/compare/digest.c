#include "userspace/analysis/compare/digest.h"

#include "core/route.h"
#include "core/text.h"

void digest_frame_release(struct digest_frame *frame)
{
	free(frame->name);
	free(frame->url);
}

void digest_stall_release(struct digest_stall *stall)
{
	free(stall->cause);
	digest_frame_release(&stall->culprit);
}

void digest_release(struct digest *digest)
{
	array_for_each(function, &digest->functions) {
		digest_frame_release(&function->frame);
		release_all(&function->stack, digest_frame_release);
	}
	array_for_each(pattern, &digest->patterns) {
		free(pattern->type);
		free(pattern->location);
		free(pattern->method);
		free(pattern->route);
		digest_frame_release(&pattern->culprit);
	}
	array_for_each(route, &digest->routes) {
		free(route->method);
		free(route->route);
	}
	array_free(&digest->routes);
	array_free(&digest->functions);
	array_free(&digest->patterns);
	digest_stall_release(&digest->longest_stall);
	digest_stall_release(&digest->longest_own_stall);
	free(digest->label);
	free(digest->engine);
	*digest = (struct digest){ 0 };
}

bool digest_route_has_finding(const struct digest *digest, const struct digest_route *route)
{
	array_for_each(pattern, &digest->patterns)
		if (routes_are_alike(pattern->route, route->route) &&
		    text_equals(pattern->method, route->method))
			return true;
	return false;
}

double digest_failed_share(const struct digest_route *route)
{
	return (route->failed_cnt + route->unanswered_cnt) / (route->cnt + route->unanswered_cnt);
}

struct digest_route *digest_find_route(const struct digest *digest, const char *method,
				       const char *route)
{
	array_for_each(known, &digest->routes)
		if (routes_are_alike(known->route, route) && text_equals(known->method, method))
			return known;
	return NULL;
}

bool digest_same_function(const struct digest_frame *a, const struct digest_frame *b)
{
	char first[PACKAGE_NAME_SZ], second[PACKAGE_NAME_SZ];

	if (!text_equals(a->name, b->name) ||
	    !text_equals(text_basename(a->url), text_basename(b->url)))
		return false;
	return text_package_of(a->url, first)
		       ? text_package_of(b->url, second) && text_equals(first, second)
		       : !text_package_of(b->url, second);
}
