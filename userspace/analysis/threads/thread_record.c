#include "userspace/analysis/threads/thread_record.h"

#include "core/catalog.h"
#include "core/clock.h"
#include "core/text.h"
#include "userspace/analysis/requests/work_tally.h"
#include "userspace/analysis/stalls/classify.h"
#include "userspace/analysis/stalls/inputs.h"

/* A fifth of the samples. */
#define SCRIPT_SHARE_DIVISOR 5

static unsigned int marks_of(const struct thread_look *look, const struct time_piece *piece)
{
	const struct activity *activity = &look->activity;
	unsigned int marks = MARK_ANY;

	if (!look->was_stopped)
		marks |= MARK_ASLEEP;
	if (piece->in_gc || piece->leaf_signs[SIGN_GC_HELPER])
		marks |= MARK_GC;
	if (activity->in_atomics_wait || piece->leaf_signs[SIGN_ATOMICS_WAIT])
		marks |= MARK_LOCK | MARK_ATOMICS_WAIT;
	if (activity->call.purpose == CALL_FILE_LOCK || piece->leaf_signs[SIGN_LOCK])
		marks |= MARK_LOCK;
	/* With none of the application's code under it, this is a pool's worker awaiting a task. */
	if (piece->running && !piece->culprit)
		marks &= ~(unsigned int)MARK_LOCK;
	if (look->has_timeout)
		marks |= MARK_TIMED_WAIT;
	/* The collector's own locks are a part of collecting. */
	if (marks & MARK_GC)
		return (marks & ~(unsigned int)MARK_LOCK) | MARK_WORKING;
	if (look->in_poll)
		marks |= MARK_IDLE;
	if (!look->was_stopped)
		return marks;
	if (piece->cause == CAUSE_EXCEPTIONS)
		marks |= MARK_EXCEPTION;
	if (marks & MARK_LOCK && activity->call.purpose == CALL_NONE)
		marks |= MARK_SPIN;
	/* One that was just woken for work would otherwise seem to work at waiting. */
	if (activity->call.purpose == CALL_FUTEX &&
	    (marks & MARK_ATOMICS_WAIT || !(marks & MARK_LOCK)))
		return marks;
	return marks | MARK_WORKING;
}

static const struct frame *place_of(struct sign_cache *signs, const struct time_piece *piece)
{
	const struct frame *script = piece->culprit ?: piece->package_frame ?: piece->running;

	if (script)
		return script;
	/* Who takes a lock says more than the lock's own code. */
	for (size_t i = 0; i < piece->stack.cnt; i++) {
		const struct frame *frame = piece->stack.frames[i];
		enum sign sign = sign_of(signs, frame).sign;

		if (frame->origin != ORIGIN_UNKNOWN && frame->origin != ORIGIN_GAP &&
		    sign != SIGN_LOCK && sign != SIGN_ATOMICS_WAIT)
			return frame;
	}
	return frame_unnamed(FRAME_NATIVE);
}

static void follow_turn(struct thread_record *record, const struct thread_look *look)
{
	struct thread_sample *latest = &record->samples.items[record->samples.cnt - 1];

	if (look->in_poll || look->turn != record->turn || !record->turn_since_ns) {
		record->turn_since_ns = look->time_ns;
		array_for_each(sample, &record->samples)
			sample->marks &= ~(unsigned int)MARK_OPEN_TURN;
	}
	if (latest->marks & MARK_WORKING)
		latest->marks |= MARK_OPEN_TURN;
	if (look->turn_began_by_ns)
		record->turn_since_ns = MIN(record->turn_since_ns, look->turn_began_by_ns);
	record->turn = look->turn;
	record->turn_age_ns = saturating_sub(look->time_ns, record->turn_since_ns);
	if (look->in_poll)
		record->turn_since_ns = 0;
}

void thread_record_add(struct thread_record *record, struct sign_cache *signs,
		       const struct thread_look *look)
{
	struct sample_event event = { .activity = look->activity };
	struct time_piece piece;

	classify_sample(signs, &event, &piece);

	struct thread_sample *sample = array_push(&record->samples);

	*sample = (struct thread_sample){
		.marks = marks_of(look, &piece),
		.cause = piece.cause,
		.place = place_of(signs, &piece),
		.callback = piece.callback,
		.call = look->activity.call.name,
		.awaited = look->awaited,
		.input = look->activity.input,
		.stack = stack_copy(look->activity.stack),
		.async_stack = stack_copy(look->activity.async_stack),
		.request = work_label(&look->activity.work),
	};
	text_copy_valid(sample->regex, sizeof(sample->regex), piece.texts[EVIDENCE_REGEX] ?: "");
	if (look->has_loop)
		follow_turn(record, look);
	if (look->heap.used_bytes)
		record->heap = look->heap;
}

void thread_record_release(struct thread_record *record)
{
	array_for_each(sample, &record->samples) {
		stack_release(&sample->stack);
		stack_release(&sample->async_stack);
	}
	array_free(&record->samples);
}

struct thread_usage thread_record_used(const struct thread_record *record)
{
	const struct thread_usage *first = &record->first.usage, *last = &record->last.usage;

	return (struct thread_usage){
		.cpu_ns = saturating_sub(last->cpu_ns, first->cpu_ns),
		.run_queue_ns = saturating_sub(last->run_queue_ns, first->run_queue_ns),
		.user_ns = saturating_sub(last->user_ns, first->user_ns),
		.system_ns = saturating_sub(last->system_ns, first->system_ns),
		.voluntary_switches = saturating_sub(last->voluntary_switches,
						     first->voluntary_switches + record->stop_cnt),
		.involuntary_switches =
			saturating_sub(last->involuntary_switches, first->involuntary_switches),
	};
}

size_t thread_record_count(const struct thread_record *record, enum sample_mark mark)
{
	size_t cnt = 0;

	array_for_each(sample, &record->samples)
		cnt += (sample->marks & mark) != 0;
	return cnt;
}

/* Any number of votes for its function outweighs those for its line. */
static size_t votes_for(const struct thread_record *record, enum sample_mark mark,
			const struct frame *place)
{
	size_t votes = 0;

	array_for_each(sample, &record->samples)
		if (sample->marks & mark && frame_same_function(sample->place, place))
			votes += record->samples.cnt + 1 + (sample->place == place);
	return votes;
}

const struct thread_sample *thread_record_typical(const struct thread_record *record,
						  enum sample_mark mark)
{
	const struct thread_sample *typical = NULL;
	size_t most = 0, script_cnt = 0;

	array_for_each(sample, &record->samples)
		script_cnt += sample->marks & mark && sample->place->kind == FRAME_JS;

	/* Script samples spread over many functions, while the runtime's pile up on its poll. */
	bool scripts_only = script_cnt * SCRIPT_SHARE_DIVISOR >= thread_record_count(record, mark);

	array_for_each(sample, &record->samples) {
		bool stands =
			sample->marks & mark && (!scripts_only || sample->place->kind == FRAME_JS);
		size_t votes = stands ? votes_for(record, mark, sample->place) : 0;

		if (votes && votes >= most) {
			typical = sample;
			most = votes;
		}
	}
	return typical;
}

static size_t count_waits_on(const struct thread_record *record, struct awaited_word word)
{
	size_t cnt = 0;

	array_for_each(sample, &record->samples)
		cnt += sample->marks & MARK_ATOMICS_WAIT && sample->awaited.index == word.index &&
		       sample->awaited.value == word.value;
	return cnt;
}

struct awaited_word thread_record_awaited(const struct thread_record *record, size_t *cnt)
{
	struct awaited_word commonest = { 0 };

	*cnt = 0;
	array_for_each(sample, &record->samples) {
		size_t alike_cnt = sample->marks & MARK_ATOMICS_WAIT
					   ? count_waits_on(record, sample->awaited)
					   : 0;

		if (alike_cnt > *cnt) {
			commonest = sample->awaited;
			*cnt = alike_cnt;
		}
	}
	return commonest;
}

struct thread_summary thread_record_summary(const struct thread_record *record)
{
	/* What a thread does for a quarter of its time matters more than where it rests. */
	bool works = thread_record_count(record, MARK_WORKING) * 4 >= record->samples.cnt;
	const struct thread_sample *typical =
		thread_record_typical(record, works ? MARK_WORKING : MARK_ANY);
	struct thread_summary summary = { .facts = record->last,
					  .role = record->role,
					  .used = thread_record_used(record),
					  .sample_cnt = record->samples.cnt,
					  .turn_age_ns = record->turn_age_ns };

	if (typical) {
		summary.stack = stack_copy(typical->stack);
		summary.async_stack = stack_copy(typical->async_stack);
		summary.request = typical->request;
		summary.call = typical->call;
		summary.input = input_evidence(&typical->input);
		memcpy(summary.regex, typical->regex, sizeof(summary.regex));
		summary.asleep = typical->marks & MARK_ASLEEP;
		summary.in_atomics_wait = typical->marks & MARK_ATOMICS_WAIT;
		summary.idle = typical->marks & MARK_IDLE;
	}
	return summary;
}
