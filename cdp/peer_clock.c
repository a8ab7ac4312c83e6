#include "cdp/peer_clock.h"

#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/memory.h"

#define ROUND_MAX 8
/* A loop that answers slowly is not asked many times. */
#define MEASURING_MAX_NS NS_PER_S

int peer_clock_measure(struct cdp_session *session, struct peer_clock *out, struct diag *d)
{
	uint64_t give_up_ns = clock_now_ns() + MEASURING_MAX_NS;
	struct peer_clock best = { 0, UINT64_MAX };

	for (int round = 0; round < ROUND_MAX && (!round || clock_now_ns() < give_up_ns); round++) {
		uint64_t asked_ns = clock_now_ns();
		cJSON *time;
		int err = cdp_evaluate(session, "({ ns: Number(process.hrtime.bigint()) })", &time,
				       d);
		uint64_t half_trip_ns = (clock_now_ns() - asked_ns) / 2 + 1;
		uint64_t peer_ns = field_count(time, "ns", FIELD_COUNT_MAX);

		cJSON_Delete(time);
		if (err)
			return err;
		if (half_trip_ns < best.error_ns)
			best = (struct peer_clock){ (int64_t)(peer_ns - asked_ns - half_trip_ns),
						    half_trip_ns };
	}
	/* Clocks this close are almost surely the same clock, behind a forwarded port. */
	if ((uint64_t)llabs(best.offset_ns) <= best.error_ns)
		best = (struct peer_clock){ 0, best.error_ns + (uint64_t)llabs(best.offset_ns) };
	*out = best;
	return 0;
}
