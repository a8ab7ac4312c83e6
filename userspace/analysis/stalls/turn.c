#include "userspace/analysis/stalls/turn.h"

#include "core/clock.h"
#include "userspace/analysis/stalls/inputs.h"

#define SHORT_JOB_NS (10 * NS_PER_MS)
/* Fewer changes of job could be the collector moving what the fingerprint is made of. */
#define MANY_JOBS 16
#define ONE_DRAIN_CHANGES_MAX 5
#define QUEUED_PERCENT 90
/* Code that has not run for this long may only be waiting to finish. */
#define STUCK_OWN_NS (250 * NS_PER_MS)
/* With less of a stall observed than this, its cause is unknown. */
#define OBSERVED_PERCENT_MIN 33
#define OBSERVED_MIN_NS (5 * NS_PER_MS)
/* With more of a stall unseen than this, a lack of CPU may not be all that was wrong. */
#define UNSEEN_PERCENT_MAX 33
/* Code that takes this much of the threshold is not excused by a little load. */
#define NEARLY_A_STALL_PERCENT 80
/* Work that took less of the threshold than this only happened to run in a stall. */
#define HELD_UP_PERCENT_MIN 20
#define NOTABLE_MACHINE_PERCENT 15
/* Of a collection's time. Even on one CPU, the loop gets more than this beside its helpers. */
#define GC_WORK_PERCENT_MIN 15
#define GC_QUEUED_PERCENT 25
/* A program that starts this soon after another is its interpreter or helper. */
#define HANDOVER_NS (10 * NS_PER_MS)

static void end_job(struct turn *turn)
{
	if (turn->job_account.total_ns) {
		turn->short_job_cnt++;
		turn->queued_job_cnt += turn->job_in_queue;
	}
	account_move(&turn->account, &turn->job_account, IN_SHORT_JOB);
	turn->job_is_long = turn->job_in_queue = false;
}

void turn_add(struct turn *turn, const struct time_piece *piece, const struct activity *activity,
	      uint64_t ns)
{
	inputs_add(&turn->inputs, piece, activity, ns);
	work_tally_add(&turn->work, piece->culprit ?: piece->package_frame, activity, ns);
	if (piece->part == PART_GC && activity->call.purpose != CALL_FUTEX)
		turn->gc_work_ns += ns;
	if (activity->job == JOB_UNKNOWN || piece->in_gc) {
		account_add(&turn->account, piece, ns);
		return;
	}
	if (activity->job != turn->job)
		end_job(turn);
	turn->job = activity->job;
	turn->job_in_queue |= piece->in_job_queue;
	if (piece->in_job_queue || activity->job != JOB_NONE || turn->drain) {
		uint32_t drain = piece->in_job_queue ? activity->drain : 0;

		turn->drain_cnt += drain != turn->drain;
		turn->drain = drain;
	}
	account_add(turn->job_is_long ? &turn->account : &turn->job_account, piece, ns);
	if (turn->job_account.total_ns > SHORT_JOB_NS) {
		turn->job_is_long = true;
		account_move(&turn->account, &turn->job_account, 0);
	}
}

void turn_add_gc(struct turn *turn, const struct gc_event *gc)
{
	turn->gc_cnt++;
	turn->gc_ns[gc->kind] += gc->duration_ns;
}

static bool is_shell(const char *name)
{
	static const char *const shells[] = { "", "sh", "bash", "dash", "ash", "zsh", "env" };

	for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
		if (text_equals(name, shells[i]))
			return true;
	return false;
}

static void time_child(struct turn *turn, uint64_t time_ns)
{
	bool shell = is_shell(turn->child.name), shell_leads = is_shell(turn->longest_child.name);

	turn->child.ran_ns = saturating_sub(time_ns, turn->child.start_ns);
	if (turn->child.name[0] &&
	    (shell == shell_leads ? turn->child.ran_ns >= turn->longest_child.ran_ns : shell_leads))
		turn->longest_child = turn->child;
}

void turn_add_child(struct turn *turn, const char *program, uint64_t time_ns)
{
	time_child(turn, time_ns);
	if (!is_shell(turn->child.name) && time_ns < turn->child.start_ns + HANDOVER_NS)
		return;
	text_copy_valid(turn->child.name, sizeof(turn->child.name), text_basename(program));
	turn->child.start_ns = time_ns;
}

static enum cause cause_of_short_jobs(const struct turn *turn)
{
	if (turn->short_job_cnt < MANY_JOBS)
		return CAUSE_CPU_HOG;
	/* Many callbacks with a few promise jobs each are an overload, not a starved queue. */
	if (turn->queued_job_cnt * 100 >= turn->short_job_cnt * QUEUED_PERCENT &&
	    turn->drain_cnt <= ONE_DRAIN_CHANGES_MAX + turn->short_job_cnt / 100)
		return CAUSE_MICROTASKS;
	return CAUSE_OVERLOAD;
}

void add_surrounding_evidence(struct blame *blame, const struct surroundings *surroundings)
{
	uint64_t *numbers = blame->evidence.numbers;

	if (blame->cause == CAUSE_GC) {
		numbers[EVIDENCE_HEAP_USED] = surroundings->heap_used_bytes;
		numbers[EVIDENCE_HEAP_LIMIT] = surroundings->heap_limit_bytes;
		blame->evidence.near_heap_limit = heap_is_near_limit(
			surroundings->heap_used_bytes, surroundings->heap_limit_bytes);
	} else if (blame->cause == CAUSE_THROTTLED) {
		numbers[EVIDENCE_QUOTA_NS] = surroundings->quota_ns;
		numbers[EVIDENCE_PERIOD_NS] = surroundings->period_ns;
		if (surroundings->quota_ns && surroundings->cgroup[0])
			blame_set_text(blame, EVIDENCE_CGROUP, surroundings->cgroup);
	} else if (blame->cause == CAUSE_CHILD_PROCESS || blame->cause == CAUSE_PAGING) {
		numbers[EVIDENCE_RSS_BYTES] = surroundings->rss_bytes;
	}
}

static void add_turn_evidence(const struct turn *turn, const struct stall_event *event,
			      struct stall *stall)
{
	struct blame *blame = &stall->blame;
	uint64_t *numbers = blame->evidence.numbers;
	const uint64_t *gc_ns = turn->gc_ns;

	switch (blame->cause) {
	case CAUSE_GC:
		numbers[EVIDENCE_GC_COUNT] = turn->gc_cnt;
		if (gc_ns[GC_SCAVENGE] || gc_ns[GC_MARK_COMPACT])
			blame_set_term(blame, EVIDENCE_GC_KIND,
				       gc_ns[GC_SCAVENGE] > gc_ns[GC_MARK_COMPACT]
					       ? TERM_SCAVENGE
					       : TERM_MARK_COMPACT);
		break;
	case CAUSE_SYNC_IO:
	case CAUSE_STDOUT:
		numbers[EVIDENCE_BYTES] = event->io_bytes;
		break;
	case CAUSE_CHILD_PROCESS:
		if (turn->longest_child.name[0])
			blame_set_text(blame, EVIDENCE_COMMAND, turn->longest_child.name);
		break;
	case CAUSE_PAGING:
		numbers[EVIDENCE_MAJOR_FAULTS] = event->major_faults;
		break;
	case CAUSE_INFINITE_LOOP:
		numbers[EVIDENCE_AGE_NS] = stall->duration_ns;
		break;
	case CAUSE_MICROTASKS:
	case CAUSE_OVERLOAD:
		numbers[EVIDENCE_JOB_COUNT] = turn->short_job_cnt;
		break;
	default:
		break;
	}
}

/* Nothing is scaled to fit: what no piece covers is unattributed. */
static void break_down(const struct turn *turn, const struct stall_event *event,
		       struct stall *stall)
{
	uint64_t *parts = stall->breakdown_ns, covered_ns = 0;

	memcpy(parts, turn->account.part_ns, sizeof(stall->breakdown_ns));
	parts[PART_RUN_QUEUE] += event->short_run_queue_ns;
	parts[PART_OTHER_WAIT] += event->short_sleep_ns;
	for (size_t part = 0; part < PART_UNATTRIBUTED; part++)
		covered_ns += parts[part];
	/* A piece may have arrived since an ongoing stall was last timed. */
	stall->duration_ns = MAX(stall->duration_ns, covered_ns);
	parts[PART_UNATTRIBUTED] = stall->duration_ns - covered_ns;
}

/* Among the causes from `first` to before `end`; CAUSE_UNKNOWN if none has any. */
static enum cause largest_share(const uint64_t share_ns[CAUSE_CNT], enum cause first,
				enum cause end)
{
	enum cause largest = first;

	for (enum cause cause = first; cause < end; cause++)
		if (share_ns[cause] > share_ns[largest])
			largest = cause;
	return share_ns[largest] ? largest : CAUSE_UNKNOWN;
}

static uint64_t sum_of_shares(const struct blame *blame, enum cause end)
{
	uint64_t ns = 0;

	for (enum cause cause = 0; cause < end; cause++)
		ns += blame->share_ns[cause];
	return ns;
}

static uint64_t own_time_ns(const struct blame *blame)
{
	return sum_of_shares(blame, CAUSE_FIRST_ENVIRONMENT);
}

enum cause notable_machine_cause(const struct blame *blame)
{
	enum cause cause = largest_share(blame->share_ns, CAUSE_FIRST_ENVIRONMENT, CAUSE_CNT);
	uint64_t least_ns = sum_of_shares(blame, CAUSE_CNT) / 100 * NOTABLE_MACHINE_PERCENT;

	return !blame_clears_code(blame) && blame->share_ns[cause] >= least_ns ? cause
									       : CAUSE_UNKNOWN;
}

static enum cause leading_cause(const struct stall *stall, uint64_t threshold_ns)
{
	const uint64_t *share_ns = stall->blame.share_ns;
	enum cause code = largest_share(share_ns, 0, CAUSE_FIRST_ENVIRONMENT);
	enum cause machine = largest_share(share_ns, CAUSE_FIRST_ENVIRONMENT, CAUSE_CNT);
	uint64_t own_ns = own_time_ns(&stall->blame);
	uint64_t held_ns = sum_of_shares(&stall->blame, CAUSE_CNT) - own_ns;

	if (!machine)
		return code;
	/* No change to the code frees a loop that is stopped now. */
	if (held_ns > own_ns)
		return own_ns < threshold_ns || (stall->ongoing && machine == CAUSE_STOPPED)
			       ? machine
			       : code;
	return (stall->duration_ns - held_ns) * 100 < threshold_ns * NEARLY_A_STALL_PERCENT
		       ? machine
		       : code;
}

/* Stuck code gets only its part of a busy or limited CPU, but more would not free it. */
static bool may_be_endless(const struct stall *stall)
{
	const uint64_t *share_ns = stall->blame.share_ns;
	uint64_t own_ns = own_time_ns(&stall->blame);

	return stall->ongoing && stall->duration_ns >= ENDLESS_AGE_NS &&
	       share_ns[CAUSE_PAGING] + share_ns[CAUSE_STOPPED] <= own_ns &&
	       MIN(share_ns[CAUSE_STARVED] + share_ns[CAUSE_THROTTLED], STUCK_OWN_NS) <= own_ns;
}

/* "Not the code's fault" must not rest on the part of a stall that happened to be seen. */
static bool clears_code_unseen(enum cause cause, const struct stall *stall, uint64_t threshold_ns)
{
	uint64_t own_ns = own_time_ns(&stall->blame);
	uint64_t unseen_ns = stall->breakdown_ns[PART_UNATTRIBUTED];

	return (cause == CAUSE_STARVED || cause == CAUSE_THROTTLED) && own_ns < threshold_ns &&
	       own_ns + unseen_ns >= threshold_ns &&
	       unseen_ns * 100 > stall->duration_ns * UNSEEN_PERCENT_MAX;
}

static void find_culprit(const struct piece_set *pieces, struct blame *blame)
{
	struct piece_set everything = { pieces->account, pieces->traits, CAUSE_CNT };

	pieces_blame(pieces->cause == CAUSE_UNKNOWN ? &everything : pieces, blame);
}

/* Gives the stall the cause of `pieces`, and adds what is known of it. */
static void give_evidence(const struct turn *turn, const struct stall_event *event,
			  const struct surroundings *surroundings, const struct piece_set *pieces,
			  struct stall *stall)
{
	stall->blame.cause = pieces->cause;
	if (pieces->cause != CAUSE_UNKNOWN || !stall->blame.evidence.texts[EVIDENCE_SEEN])
		pieces_evidence(pieces, &stall->blame);
	add_turn_evidence(turn, event, stall);
	add_surrounding_evidence(&stall->blame, surroundings);
}

void keep_machine_evidence(struct blame *into, const struct blame *from)
{
	static const enum evidence_text texts[] = { EVIDENCE_HELD_BY, EVIDENCE_CGROUP,
						    EVIDENCE_STOPPED_BY };
	static const enum evidence_number numbers[] = { EVIDENCE_QUOTA_NS, EVIDENCE_PERIOD_NS,
							EVIDENCE_MAJOR_FAULTS };

	for (const enum evidence_text *key = texts; key < texts + ARRAY_SIZE(texts); key++) {
		if (into->evidence.texts[*key])
			continue;
		blame_set_text(into, *key, from->evidence.texts[*key]);
		into->evidence.terms[*key] = from->evidence.terms[*key];
	}
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!into->evidence.numbers[numbers[i]])
			into->evidence.numbers[numbers[i]] = from->evidence.numbers[numbers[i]];
}

static void tell_machine_share(const struct turn *turn, const struct stall_event *event,
			       const struct surroundings *surroundings, struct piece_set pieces,
			       struct blame *blame)
{
	struct stall machine = { 0 };

	pieces.cause = blame->evidence.machine_cause = notable_machine_cause(blame);
	if (!pieces.cause)
		return;
	blame->evidence.numbers[EVIDENCE_OWN_NS] = own_time_ns(blame);
	give_evidence(turn, event, surroundings, &pieces, &machine);
	keep_machine_evidence(blame, &machine.blame);
	blame_release(&machine.blame);
}

/* By this, a stall that load or a collection mostly made joins the other stalls of its code. */
static struct site held_up_site(struct piece_set pieces, const struct blame *blame,
				uint64_t threshold_ns)
{
	struct blame work = { 0 };

	if (blame->cause != CAUSE_GC && blame->cause != CAUSE_STARVED &&
	    blame->cause != CAUSE_THROTTLED)
		return (struct site){ 0 };
	memcpy(work.share_ns, blame->share_ns, sizeof(work.share_ns));
	work.share_ns[blame->cause] = 0;
	pieces.cause = largest_share(work.share_ns, 0, CAUSE_FIRST_ENVIRONMENT);
	if (!pieces.cause || work.share_ns[pieces.cause] * 100 < threshold_ns * HELD_UP_PERCENT_MIN)
		return (struct site){ 0 };
	pieces_blame(&pieces, &work);

	/* Different lines of the application may be held up in one function of a package. */
	bool is_vaguer = frame_is_app(blame->culprit) && !frame_is_app(work.culprit);
	struct site site = { pieces.cause, is_vaguer ? blame->culprit : work.culprit };

	blame_release(&work);
	return site;
}

/* A collection in which the loop did next to nothing only waited for helpers that had no CPU. */
static void excuse_starved_collection(const struct turn *turn, struct stall *stall)
{
	uint64_t *share_ns = stall->blame.share_ns, gc_ns = share_ns[CAUSE_GC];

	if (turn->gc_work_ns * 100 >= gc_ns * GC_WORK_PERCENT_MIN ||
	    stall->breakdown_ns[PART_RUN_QUEUE] * 100 < gc_ns * GC_QUEUED_PERCENT)
		return;
	share_ns[CAUSE_STARVED] += gc_ns - turn->gc_work_ns;
	share_ns[CAUSE_GC] = turn->gc_work_ns;
}

void turn_judge(struct turn *turn, const struct stall_event *event, uint64_t end_ns,
		const struct surroundings *surroundings, struct stall *out)
{
	uint64_t watched_ns =
		saturating_sub(end_ns, MAX(event->start_ns, surroundings->watched_since_ns));
	struct blame *blame = &out->blame;

	*out = (struct stall){
		.start_ns = event->start_ns,
		.duration_ns = saturating_sub(end_ns, event->start_ns),
		.wake_delay_ns = event->wake_delay_ns,
		.uncertainty_ns = event->uncertainty_ns,
		.ongoing = event->state == STALL_ONGOING,
		.started_before_attach = event->started_before_attach,
		.ended_by_exit = event->state == STALL_ENDED_BY_EXIT,
		.sample_cnt = turn->sample_cnt,
		.lost_events = event->lost_events,
	};
	end_job(turn);
	time_child(turn, end_ns);
	break_down(turn, event, out);

	struct piece_set pieces = { &turn->account,
				    { heap_is_near_limit(surroundings->heap_used_bytes,
							 surroundings->heap_limit_bytes),
				      cause_of_short_jobs(turn), .endless = false },
				    CAUSE_UNKNOWN };

	pieces_shares(&pieces, blame->share_ns);
	pieces.traits.endless = may_be_endless(out);
	pieces_shares(&pieces, blame->share_ns);
	excuse_starved_collection(turn, out);

	enum cause leading = leading_cause(out, surroundings->threshold_ns);

	if (turn->account.total_ns * 100 >= watched_ns * OBSERVED_PERCENT_MIN &&
	    turn->account.total_ns >= MIN(OBSERVED_MIN_NS, out->duration_ns / 2) &&
	    !clears_code_unseen(leading, out, surroundings->threshold_ns))
		pieces.cause = leading;
	else
		blame_set_text(blame, EVIDENCE_SEEN, "too little of the stall");
	find_culprit(&pieces, blame);
	if (cause_is_environment(pieces.cause))
		blame->culprit = NULL;
	give_evidence(turn, event, surroundings, &pieces, out);
	blame->held_up = held_up_site(pieces, blame, surroundings->threshold_ns);
	inputs_evidence(&turn->inputs, blame);
	out->request = work_tally_judge(&turn->work, blame->culprit);
	if (!cause_is_environment(pieces.cause))
		pieces_clues(&(struct piece_set){ pieces.account, pieces.traits, CAUSE_CNT },
			     blame);
	tell_machine_share(turn, event, surroundings, pieces, blame);
}

void turn_reset(struct turn *turn, struct account *into)
{
	if (into) {
		account_move(into, &turn->account, 0);
		account_move(into, &turn->job_account, 0);
		account_move(into, &turn->earlier, 0);
	}
	tally_clear(&turn->inputs);
	work_tally_clear(&turn->work);
	account_clear(&turn->earlier);
	account_clear(&turn->account);
	account_clear(&turn->job_account);
	*turn = (struct turn){ 0 };
}
