#include "userspace/analysis/threads/thread_report.h"

#include "core/catalog.h"
#include "core/clock.h"
#include "core/diag.h"
#include "core/text.h"

#define WARNING_MAX 8

uint64_t thread_per_second(const struct thread_report *report, uint64_t cnt)
{
	if (!report->duration_ns)
		return 0;
	return (uint64_t)((double)cnt * (double)NS_PER_S / (double)report->duration_ns);
}

void thread_report_warn(struct thread_report *report, const char *message)
{
	struct diag valid;

	text_copy_valid(valid.message, sizeof(valid.message), message);
	array_for_each(warning, &report->warnings)
		if (text_equals(*warning, valid.message))
			return;
	if (report->warnings.cnt < WARNING_MAX)
		*array_push(&report->warnings) = must_strdup(valid.message);
}

void thread_report_release(struct thread_report *report)
{
	array_for_each(thread, &report->threads) {
		stack_release(&thread->stack);
		stack_release(&thread->async_stack);
	}
	array_for_each(finding, &report->findings) {
		blame_release(&finding->blame);
		array_free(&finding->tids);
	}
	array_for_each(loop, &report->pending)
		pending_release(loop);
	array_free(&report->pending);
	array_for_each(warning, &report->warnings)
		free(*warning);
	array_free(&report->threads);
	array_free(&report->findings);
	array_free(&report->warnings);
	free(report->title);
	free(report->node_version);
	catalog_free(report->catalog);
}
