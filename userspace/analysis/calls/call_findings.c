#include "userspace/analysis/calls/call_findings.h"

#include "core/route.h"
#include "core/text.h"
#include "userspace/analysis/requests/requests.h"

#define JUDGED_MAX 200
#define FINDINGS_MAX 20
/* If this many statements to one server are slow, the server is. */
#define SLOW_SERVER_CNT 4
#define CROWDED_FACTOR 4
#define ONGOING_WITHIN_NS (2500 * NS_PER_MS)
#define LARGE_REPLY_BYTES MIB

/* A finding, with the statement that it is about; NULL for a pool's. */
struct call_finding {
	struct finding finding;
	const struct call_row *row;
	uint64_t weight_ns; /* of the calls that it explains, while their pool was full */
};

struct judgement {
	const struct call_period *period;
	const struct report *report;
	ARRAY_OF(struct call_finding) found;
};

static bool is_to(const struct call_row *row, pid_t tid, const char *target)
{
	return row->summary.tid == tid && text_equals(row->summary.name.target, target);
}

static const struct connection_pool *pool_of(const struct judgement *judgement,
					     const struct call_row *row)
{
	return pool_table_find(&judgement->period->pools, row->summary.tid,
			       row->summary.name.target);
}

static bool is_recent(const struct judgement *judgement, uint64_t time_ns)
{
	return time_ns + ONGOING_WITHIN_NS >=
	       judgement->report->start_ns + judgement->report->duration_ns;
}

/* No more of it than the looks at the pool cover. */
static uint64_t open_ns_of(const struct connection_pool *pool, const struct call_row *row)
{
	return row->open_cnt *
	       (pool && pool->look_cnt ? MIN(row->oldest_ns, pool->full_ns) : row->oldest_ns);
}

/* For how long its calls kept the pool's connections from others. */
static uint64_t weight_in(const struct connection_pool *pool, const struct call_row *row)
{
	return (pool && pool->looked_ns ? row->while_full_ns : row->summary.total_ns) +
	       open_ns_of(pool, row);
}

static struct finding finding_of(enum cause cause, pid_t pid, pid_t tid, struct stack stack)
{
	struct finding finding = {
		.loop = { pid, tid, pid == tid ? LOOP_MAIN : LOOP_WORKER },
		.severity = SEVERITY_MEDIUM,
		.blame = { cause, .culprit = stack_caller(stack), .stack = stack_copy(stack) },
	};

	for (size_t i = 1; i < stack.cnt; i++)
		if (stack.frames[i] == finding.blame.culprit)
			blame_set_text(&finding.blame, EVIDENCE_CALLED_PACKAGE,
				       stack.frames[i - 1]->package);
	return finding;
}

static void add_route(struct finding *finding, const struct route_name *name, uint64_t cnt)
{
	struct guilty_route *last = &finding->routes[FINDING_ROUTES_MAX - 1];
	struct finding one = { .routes = { { cnt, .name = *name } } };

	if (last->stall_cnt < cnt)
		last->stall_cnt = 0;
	finding_merge_routes(finding, &one);
}

static void describe_statement(struct blame *blame, const struct call_name *name)
{
	blame_set_text(blame, EVIDENCE_PROTOCOL, name->protocol);
	blame_set_text(blame, EVIDENCE_STATEMENT, name->statement);
}

static struct call_finding *add_for_row(struct judgement *judgement, enum cause cause,
					const struct call_row *row, struct stack caller)
{
	struct call_finding *found = array_push(&judgement->found);
	struct blame *blame = &found->finding.blame;

	*found = (struct call_finding){ finding_of(cause, row->summary.pid, row->summary.tid,
						   caller),
					row, weight_in(pool_of(judgement, row), row) };
	blame->culprit = blame->evidence.caller =
		call_table_line(&judgement->period->calls, row->summary.tid, caller);
	describe_statement(blame, &row->summary.name);
	blame_set_text(blame, EVIDENCE_TARGET, row->summary.name.target);
	return found;
}

static bool judge_repeats(struct judgement *judgement, const struct call_row *row)
{
	const struct connection_pool *pool = pool_of(judgement, row);
	const struct route_calls *worst = NULL;
	struct call_use_event sums = { 0 };
	struct finding routes = { 0 };

	array_for_each(route, &row->routes) {
		if (!call_row_is_n_plus_one(row, route, pool && pool->look_cnt))
			continue;
		call_use_add(&sums, &route->sums);
		add_route(&routes, &route->name, route->sums.request_cnt);
		if (!worst || route->sums.cnt > worst->sums.cnt)
			worst = route;
	}
	if (!worst || !sums.request_cnt)
		return false;

	struct stack caller = lines_best(&worst->callers).stack;
	struct finding *finding =
		&add_for_row(judgement, CAUSE_N_PLUS_ONE, row,
			     stack_has_application(caller) ? caller
							   : lines_best(&row->callers).stack)
			 ->finding;
	uint64_t *numbers = finding->blame.evidence.numbers;

	finding_merge_routes(finding, &routes);
	finding->case_cnt = numbers[EVIDENCE_REQUESTS] = sums.request_cnt;
	finding->total_ns = sums.total_ns;
	finding->worst_ns = sums.longest_span_ns;
	finding->ongoing = is_recent(judgement, row->seen_ns);
	numbers[EVIDENCE_CALLS_PER_REQUEST] = (sums.cnt + sums.request_cnt / 2) / sums.request_cnt;
	numbers[EVIDENCE_EACH_NS] = sums.total_ns / MAX(sums.cnt, 1);
	numbers[EVIDENCE_PER_REQUEST_NS] = sums.span_ns / sums.request_cnt;
	return true;
}

/* A plain read waits for no lock on rows. */
static bool takes_row_locks(const char *statement)
{
	return !text_starts_with(statement, "SELECT") || strstr(statement, " FOR ");
}

/* Only those that were open while the statement was slow can have held its lock. */
static void describe_open_transactions(struct blame *blame, const struct connection_pool *pool,
				       uint64_t slow_at_ns, uint64_t worst_ns)
{
	if (!pool || pool->in_transaction_ns + worst_ns + ONGOING_WITHIN_NS < slow_at_ns)
		return;

	struct weighed_line last = lines_best(&pool->in_transaction.last_calls);

	blame->evidence.numbers[EVIDENCE_IN_TRANSACTION] = pool->in_transaction.cnt;
	if (takes_row_locks(blame->evidence.texts[EVIDENCE_STATEMENT]))
		blame_set_text(blame, EVIDENCE_OPEN_TRANSACTION, last.text);
}

static void judge_slowness(struct judgement *judgement, const struct call_row *row)
{
	const struct connection_pool *pool = pool_of(judgement, row);
	const struct call_summary *summary = &row->summary;
	uint64_t slow_cnt = call_row_slow_cnt(row);
	uint64_t slow_at_ns = row->open_cnt ? row->seen_ns : row->latest_slow_ns;

	if (!slow_cnt)
		return;

	struct finding *finding =
		&add_for_row(judgement, CAUSE_SLOW_QUERY, row, lines_best(&row->callers).stack)
			 ->finding;
	uint64_t *numbers = finding->blame.evidence.numbers;

	array_for_each(route, &row->routes)
		add_route(finding, &route->name, route->sums.request_cnt);
	finding->case_cnt = numbers[EVIDENCE_SLOW_CALLS] = slow_cnt;
	finding->total_ns = row->slow_ns + row->oldest_ns;
	finding->worst_ns = numbers[EVIDENCE_LONGEST_NS] = MAX(summary->longest_ns, row->oldest_ns);
	finding->ongoing = is_recent(judgement, slow_at_ns);
	numbers[EVIDENCE_CALLS] = summary->cnt + row->open_cnt;
	numbers[EVIDENCE_EACH_NS] = row->slow_cnt ? row->slow_ns / row->slow_cnt : 0;
	if (row->oldest_ns > summary->longest_ns)
		numbers[EVIDENCE_AGE_NS] = row->oldest_ns;
	if (summary->reply_bytes / MAX(summary->cnt, 1) >= LARGE_REPLY_BYTES)
		numbers[EVIDENCE_REPLY_BYTES] = summary->reply_bytes / MAX(summary->cnt, 1);
	describe_open_transactions(&finding->blame, pool, slow_at_ns, finding->worst_ns);
}

static bool are_to_one_target(const struct call_finding *a, const struct call_finding *b)
{
	return a->finding.blame.cause == b->finding.blame.cause &&
	       is_to(a->row, b->row->summary.tid, b->row->summary.name.target);
}

static bool has_line(const struct call_finding *found)
{
	return stack_has_application(found->finding.blame.stack);
}

/*
 * As the two that an ORM sends for one call, which are mended together. A vague statement is also
 * summed apart where its line is not known, as before its reply.
 */
static bool are_of_one_line(const struct call_finding *a, const struct call_finding *b)
{
	if (has_line(a) && has_line(b))
		return on_one_line(a->finding.blame.culprit, b->finding.blame.culprit);
	return text_equals(a->row->summary.name.statement, b->row->summary.name.statement);
}

/* Redis runs one command at a time, so one that is slow delays all others. */
static bool holds_its_server(const struct call_finding *found)
{
	return found->finding.blame.cause == CAUSE_SLOW_QUERY &&
	       text_equals(found->row->summary.name.protocol, "redis");
}

static uint64_t mean_ns_of(const struct call_finding *found)
{
	const struct call_row *row = found->row;

	return (row->summary.total_ns + row->oldest_ns) / MAX(row->summary.cnt + row->open_cnt, 1);
}

/* Of two that are one fault. A command that was only delayed is quick at other times. */
static bool tells_more(const struct call_finding *a, const struct call_finding *b)
{
	if (!are_to_one_target(a, b))
		return false;
	if (are_of_one_line(a, b))
		return has_line(a) && !has_line(b);
	return holds_its_server(a) && mean_ns_of(a) > mean_ns_of(b);
}

static bool is_same_fault(const struct judgement *judgement, const struct call_finding *a,
			  const struct call_finding *b)
{
	size_t slow_cnt = 0;

	if (!are_to_one_target(a, b))
		return false;
	if (are_of_one_line(a, b) || holds_its_server(a))
		return true;
	array_for_each(other, &judgement->found)
		slow_cnt += other->finding.blame.cause == CAUSE_SLOW_QUERY &&
			    are_to_one_target(a, other);
	return slow_cnt >= SLOW_SERVER_CNT;
}

/* An N+1 that floods the server slows the other statements down about as much as its own. */
static bool is_crowded_out(const struct call_finding *slow, const struct call_finding *flood)
{
	const struct call_summary *summary = &slow->row->summary;

	return slow->finding.blame.cause == CAUSE_SLOW_QUERY &&
	       flood->finding.blame.cause == CAUSE_N_PLUS_ONE &&
	       is_to(flood->row, summary->tid, summary->name.target) && summary->cnt &&
	       summary->total_ns / summary->cnt / CROWDED_FACTOR <=
		       flood->finding.blame.evidence.numbers[EVIDENCE_EACH_NS];
}

static int costliest_first(const void *left, const void *right)
{
	const struct call_finding *a = left, *b = right;

	return COMPARE(b->finding.total_ns, a->finding.total_ns);
}

/* Those that are joined to another are left with no cases. */
static void join_faults(struct judgement *judgement)
{
	array_sort(&judgement->found, costliest_first);
	array_for_each(later, &judgement->found) {
		struct call_finding *first = judgement->found.items;

		while (first < later &&
		       !(first->finding.case_cnt &&
			 (is_same_fault(judgement, first, later) || is_crowded_out(later, first))))
			first++;
		if (first == later)
			continue;
		if (tells_more(later, first)) {
			struct call_finding costlier = *first;

			*first = *later;
			*later = costlier;
		}

		uint64_t *numbers = first->finding.blame.evidence.numbers;

		numbers[EVIDENCE_OTHER_STATEMENTS] +=
			later->finding.blame.evidence.numbers[EVIDENCE_OTHER_STATEMENTS] +
			(are_to_one_target(first, later) && !are_of_one_line(first, later));
		first->weight_ns += later->weight_ns;
		first->finding.total_ns += later->finding.total_ns;
		first->finding.worst_ns = MAX(first->finding.worst_ns, later->finding.worst_ns);
		first->finding.ongoing |= later->finding.ongoing;
		finding_merge_routes(&first->finding, &later->finding);
		later->finding.case_cnt = 0;
	}
}

static void describe_queue(struct blame *blame, const struct connection_pool *pool)
{
	uint64_t *numbers = blame->evidence.numbers;

	if (pool->look.kind)
		blame_set_text(blame, EVIDENCE_POOL, pool_kind_name(pool->look.kind));
	numbers[EVIDENCE_POOL_SIZE] = pool->look.limit ?: pool->look.in_use_cnt;
	numbers[EVIDENCE_QUEUE_LENGTH] = pool->longest_queue_cnt;
	numbers[EVIDENCE_QUEUED_NS] = pool_mean_wait_ns(pool);
}

/* Only a call that most of them had last says anything about who took them. */
static void describe_idle(const struct call_table *calls, struct blame *blame,
			  const struct connection_pool *pool)
{
	const struct idle_links *idle = &pool->idle_while_full;
	struct weighed_line last = lines_best(&idle->last_calls);
	uint64_t *numbers = blame->evidence.numbers;

	numbers[EVIDENCE_IDLE_CONNECTIONS] = pool_idle_cnt(pool);
	numbers[EVIDENCE_IDLE_NS] = idle->least_idle_ns;
	numbers[EVIDENCE_IN_TRANSACTION] = MIN(idle->in_transaction_cnt, pool_idle_cnt(pool));
	if (lines_weight_like(&idle->last_calls, last) * 2 <=
	    saturating_sub(idle->cnt, idle->silent_cnt))
		return;
	blame_set_text(blame, EVIDENCE_STATEMENT, last.text);
	if (stack_has_application(last.stack))
		blame->evidence.caller = call_table_line(calls, pool->tid, last.stack);
}

static void describe_user(const struct judgement *judgement, struct blame *blame,
			  const struct call_row *row)
{
	struct stack caller = lines_best(&row->callers).stack;

	describe_statement(blame, &row->summary.name);
	blame->evidence.numbers[EVIDENCE_EACH_NS] =
		row->summary.total_ns / MAX(row->summary.cnt, 1);
	if (stack_has_application(caller))
		blame->evidence.caller =
			call_table_line(&judgement->period->calls, row->summary.tid, caller);
}

/* Of a leak, a line that waits in the function that used the connections last also took them. */
static struct weighed_line choose_waiter(const struct connection_pool *pool, enum term state)
{
	struct weighed_line waiter = lines_best(&pool->waiters),
			    handed = lines_best(&pool->handed_to);
	struct stack last = lines_best(&pool->idle_while_full.last_calls).stack;

	if (state == TERM_DEADLOCKED)
		return lines_best(&pool->holders);
	array_for_each(line, &pool->waiters)
		if (state == TERM_LEAKED && stack_has_application(last) &&
		    stack_has_application(line->stack) &&
		    frame_same_function(stack_caller(last), stack_caller(line->stack)))
			return *line;
	return !stack_has_application(waiter.stack) && stack_has_application(handed.stack) ? handed
											   : waiter;
}

static void add_for_pool(struct judgement *judgement, const struct connection_pool *pool,
			 enum term state, const struct call_row *busiest)
{
	struct weighed_line waiter = choose_waiter(pool, state);
	struct finding finding =
		finding_of(CAUSE_POOL_EXHAUSTED, pool->pid, pool->tid, waiter.stack);
	struct blame *blame = &finding.blame;

	array_for_each(route, &pool->routes)
		add_route(&finding, &route->name, route->cnt);
	finding.case_cnt = MAX(pool->spells.cnt, 1);
	finding.total_ns = MAX(pool->waiting_ns, pool->handed_ns);

	finding.ongoing = is_recent(judgement, pool->look_cnt || !busiest ? pool->full_at_ns
									  : busiest->seen_ns);
	describe_queue(blame, pool);
	blame_set_text(blame, EVIDENCE_TARGET, *pool->target ? pool->target : NULL);
	blame->culprit = call_table_line(&judgement->period->calls, pool->tid, waiter.stack);
	if (blame->culprit == stack_caller(waiter.stack))
		blame_set_text(blame, EVIDENCE_AWAITS, waiter.text);
	blame_set_term(blame, EVIDENCE_POOL_STATE, state);
	blame->evidence.numbers[EVIDENCE_FULL_NS] = pool->full_ns;
	/* The waits that have ended say nothing of those that never will. */
	if (state != TERM_BUSY && state != TERM_HELD)
		blame->evidence.numbers[EVIDENCE_QUEUED_NS] = 0;
	finding.worst_ns = blame->evidence.numbers[EVIDENCE_QUEUED_NS] ?: pool->full_ns;
	if (state == TERM_LEAKED || state == TERM_SILENT || state == TERM_DEADLOCKED)
		describe_idle(&judgement->period->calls, blame, pool);
	else if (busiest && state != TERM_OPENING)
		describe_user(judgement, blame, busiest);
	array_push(&judgement->found)->finding = finding;
}

/* The statement whose finding explains most of what the pool's connections did; NULL if none. */
static struct finding *find_filler(const struct judgement *judgement,
				   const struct connection_pool *pool, enum term state,
				   uint64_t all_ns)
{
	struct call_finding *heaviest = NULL;
	uint64_t explained_ns = 0;

	array_for_each(found, &judgement->found) {
		if (!found->row || !found->finding.case_cnt ||
		    !is_to(found->row, pool->tid, pool->target) ||
		    !(state == TERM_BUSY || state == TERM_UNANSWERED ||
		      (state == TERM_HELD && found->finding.blame.cause == CAUSE_N_PLUS_ONE)))
			continue;
		explained_ns += found->weight_ns;
		if (!heaviest || found->weight_ns > heaviest->weight_ns)
			heaviest = found;
	}
	return heaviest && explained_ns >= all_ns / 2 ? &heaviest->finding : NULL;
}

static void judge_pool(struct judgement *judgement, const struct connection_pool *pool)
{
	const struct call_row *busiest[2] = {
		NULL
	}; /* of those that work, and of those that wait */
	struct open_calls open = { 0 };
	uint64_t all_ns = 0;

	if (!pool->look_cnt && !pool->handed_cnt)
		return;
	for (const struct call_row *row = judgement->period->calls.rows; row; row = row->hh.next) {
		bool waits = row->summary.name.role == ROLE_WAIT;

		if (!is_to(row, pool->tid, pool->target) || row->summary.name.role == ROLE_UPKEEP)
			continue;
		all_ns += waits ? 0 : weight_in(pool, row);
		*(waits ? &open.waits_ns : &open.served_ns) += open_ns_of(pool, row);
		if (row->summary.name.role != ROLE_TRANSACTION &&
		    weight_in(pool, row) > (busiest[waits] ? weight_in(pool, busiest[waits]) : 0))
			busiest[waits] = row;
	}

	enum term state = pool_judge(pool, open, judgement->report->threshold_ns);
	struct finding *filler = find_filler(judgement, pool, state, all_ns);

	if (filler) {
		describe_queue(&filler->blame, pool);
		blame_set_term(&filler->blame, EVIDENCE_POOL_STATE, TERM_BUSY);
		filler->total_ns += MAX(pool->waiting_ns, pool->handed_ns);
	} else if (state) {
		add_for_pool(judgement, pool, state, busiest[state == TERM_LISTENING]);
	}
}

void call_findings_add(const struct call_period *period, struct report *report)
{
	struct judgement judgement = { period, .report = report };
	size_t added_cnt = 0;

	for (const struct call_row *row = period->calls.rows; row; row = row->hh.next)
		if (judgement.found.cnt < report_room(report, JUDGED_MAX) &&
		    !judge_repeats(&judgement, row))
			judge_slowness(&judgement, row);
	join_faults(&judgement);
	array_for_each(pool, &period->pools.pools)
		judge_pool(&judgement, *pool);
	array_sort(&judgement.found, costliest_first);
	array_for_each(found, &judgement.found) {
		struct finding *finding = &found->finding;

		finding->blame.share_ns[finding->blame.cause] = finding->total_ns;
		if (finding->case_cnt && added_cnt++ < report_room(report, FINDINGS_MAX))
			*array_push(&report->findings) = *finding;
		else
			blame_release(&finding->blame);
	}
	report->omitted.findings += saturating_sub(added_cnt, report_room(report, FINDINGS_MAX));
	array_free(&judgement.found);
}
