#include "userspace/capture/ebpf/requests/grpc_callers.h"

#include "core/fingerprint.h"
#include "symbols/v8/jobs/guard.h"
#include "symbols/v8/objects/wraps.h"
#include "symbols/v8/work/grpc_caller.h"

#define READ_CNT 6000

/* As if the kernel had sent these async callers, with no stack. */
static uint64_t add_site(struct callers *callers, const struct v8_starter *starter)
{
	struct caller_record *record = must_calloc(1, sizeof(*record));
	size_t sz = starter->caller_cnt * sizeof(starter->callers[0]);
	uint64_t site = fingerprint_bytes(1, starter->callers, sz) | 1;

	record->site = site;
	record->capture.awaiting.sz = (uint32_t)sz;
	memcpy(record->capture.payload, starter->callers, sz);
	callers_take(callers, record);
	free(record);
	return site;
}

uint64_t grpc_callers_find(void *loop, void *callers, uint64_t session, uint32_t stream_id,
			   const char *path)
{
	const struct watched_loop *watched = loop;
	const struct process *process = loop_process(watched);
	struct v8_values *values = watched->reader ? v8_values_new(watched->owner->layout, process,
								   &watched->subject.v8)
						   : NULL;
	struct v8_starter starter;

	if (!values)
		return 0;

	struct job_token token = v8_job_token(process, &watched->subject);

	v8_values_begin(values, READ_CNT);
	v8_grpc_caller_find(values, v8_wrap_object(process, session), stream_id, path, &starter);
	v8_values_free(values);
	if (!starter.caller_cnt || token.is_collecting ||
	    v8_job_check(process, &watched->subject, &token) == V8_JOB_COLLECTED)
		return 0;
	return add_site(callers, &starter);
}
