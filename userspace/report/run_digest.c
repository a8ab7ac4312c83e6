#include "userspace/report/run_digest.h"

#include "userspace/report/html/html.h"
#include "userspace/report/json/digest.h"

int digest_of_run(const struct report *report, struct timeline *timeline, const char *label,
		  struct digest *out, struct diag *d)
{
	int err = json_digest_of_report(report, label, out, d);
	uint64_t io_wait_ns = 0;

	if (err)
		return err;
	timeline_settle(timeline, HTML_SLICES_MAX);
	array_for_each(slice, &timeline->slices)
		if (slice->part == PART_IO_WAIT &&
		    (!out->leaves_out_workers ||
		     timeline->loops.items[slice->loop].id.role == LOOP_MAIN))
			io_wait_ns += slice->duration_ns;
	out->metrics[METRIC_IO_WAIT_SHARE] = 100 * ns_to_ms(io_wait_ns) / out->duration_ms;
	return 0;
}
