#include "userspace/requests/calls/fetch_calls.h"

/* `cnt` if it is not there. */
static size_t index_of(const struct fetch_calls *fetches, const struct frame *frame)
{
	for (size_t i = 0; i < MIN(fetches->cnt, FETCH_CALLS_MAX); i++)
		if (fetches->calls[i].frame == frame)
			return i;
	return fetches->cnt;
}

void fetch_calls_see_url(struct fetch_calls *fetches, const struct io_origin *origin, uint64_t turn,
			 uint64_t site)
{
	struct caller caller = caller_at(origin, site);
	const struct frame *frame = stack_caller(caller.stack);

	if (turn != fetches->turn)
		*fetches = (struct fetch_calls){ .turn = turn };
	if (!caller.through_undici || !frame || index_of(fetches, frame) < fetches->cnt)
		return;
	if (fetches->cnt < FETCH_CALLS_MAX) {
		fetches->calls[fetches->cnt].site = site;
		fetches->calls[fetches->cnt].frame = frame;
	}
	fetches->cnt++;
}

uint64_t fetch_calls_origin(struct fetch_calls *fetches, const struct io_origin *origin,
			    uint64_t turn, uint64_t site)
{
	if (turn != fetches->turn || !fetches->cnt || fetches->cnt > FETCH_CALLS_MAX)
		return site;

	struct caller caller = caller_at(origin, site);
	size_t own = index_of(fetches, stack_caller(caller.stack));

	if (!caller.through_undici)
		return site;
	if (own == fetches->cnt)
		return fetches->cnt == 1 ? fetches->calls[0].site : site;
	/* That call has got its socket at once. */
	fetches->calls[own] = fetches->calls[--fetches->cnt];
	return site;
}
