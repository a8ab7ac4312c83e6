#include "userspace/analysis/stalls/account.h"

#include "core/catalog.h"

#define TALLY_BUDGET_SZ (256 * KIB)
#define KEPT_INNER_FRAMES 32
#define KEPT_OUTER_FRAMES 12
#define KEPT_KERNEL_FRAMES 6
#define TEXT_MAX_SZ 512

union key {
	struct vote vote;
	uint8_t bytes[sizeof(struct vote) + (ACCOUNT_STACK_MAX + 1) * sizeof(void *)];
};

_Static_assert(sizeof(union key) > sizeof(struct vote) + TEXT_MAX_SZ, "a text must fit in a key");

static void add_vote(struct account *account, union key *key, size_t payload_sz, uint64_t ns)
{
	struct weight_tally *tally = key->vote.topic == TOPIC_STACK   ? &account->stacks
				     : key->vote.topic == TOPIC_CHAIN ? &account->chains
								      : &account->votes;

	tally_add(tally, key, sizeof(key->vote) + payload_sz, ns, TALLY_BUDGET_SZ);
}

static bool is_worth_showing(const struct time_piece *piece, size_t index)
{
	struct stack stack = piece->stack;
	const struct frame *frame = stack.frames[index];

	if (frame->kind == FRAME_KERNEL)
		return index < KEPT_KERNEL_FRAMES;
	return frame->kind == FRAME_JS || !index || stack.frames[index - 1]->kind == FRAME_KERNEL ||
	       !sign_of(piece->signs, frame).is_trampoline;
}

/* 0 if there is none. */
static size_t outermost_app_index(struct stack stack)
{
	for (size_t i = stack.cnt; i--;)
		if (stack.frames[i]->kind == FRAME_JS && stack.frames[i]->origin == ORIGIN_APP)
			return i;
	return 0;
}

/* A deep stack keeps its top, the frames from the culprit outwards, and where it all began. */
static size_t shorten_stack(const struct time_piece *piece, const struct frame *blamed,
			    const struct frame *out[ACCOUNT_STACK_MAX])
{
	struct stack stack = piece->stack;
	size_t resume = 0, cnt = 0;

	while (resume < stack.cnt && stack.frames[resume] != blamed)
		resume++;
	if (resume == stack.cnt)
		resume = 0;
	for (size_t i = 0; i < stack.cnt; i++) {
		if (!is_worth_showing(piece, i))
			continue;
		if (cnt == ACCOUNT_STACK_MAX - KEPT_OUTER_FRAMES &&
		    i + KEPT_OUTER_FRAMES < outermost_app_index(stack)) {
			out[cnt++] = frame_gap();
			i = outermost_app_index(stack) - KEPT_OUTER_FRAMES / 2;
			continue;
		}
		if (cnt == ACCOUNT_STACK_MAX - 1 ||
		    (cnt == KEPT_INNER_FRAMES && i + KEPT_INNER_FRAMES / 2 < resume)) {
			out[cnt++] = frame_gap();
			if (cnt == ACCOUNT_STACK_MAX)
				break;
			i = resume - KEPT_INNER_FRAMES / 4;
		}
		out[cnt++] = stack.frames[i];
	}
	return cnt;
}

static void add_chain(struct account *account, union key *key, const struct time_piece *piece,
		      uint64_t ns)
{
	size_t cnt = MIN(piece->async_stack.cnt, ACCOUNT_STACK_MAX - 1);

	key->vote.topic = TOPIC_CHAIN;
	key->vote.frames[0] = piece->culprit ?: piece->awaiter;
	key->vote.frames[1] = piece->callback;
	memcpy(key->vote.frames + 2, piece->async_stack.frames, cnt * sizeof(void *));
	add_vote(account, key, (2 + cnt) * sizeof(void *), ns);
}

void account_add(struct account *account, const struct time_piece *piece, uint64_t ns)
{
	const struct frame *frames[] = {
		[TOPIC_CULPRIT] = piece->culprit,
		[TOPIC_PACKAGE_FRAME] = piece->package_frame,
		[TOPIC_RUNNING] = piece->running,
		[TOPIC_CALLBACK] = piece->callback,
		[TOPIC_AWAITER] = piece->awaiter,
		[TOPIC_TIMER] = piece->task == TASK_TIMER ? piece->callback : NULL,
		[TOPIC_BAD_DELAY] = piece->task == TASK_DELAY_WARNING
					    ? piece->culprit ?: piece->package_frame
					    : NULL,
	};
	bool is_for_memory = piece->in_gc || piece->gets_memory;
	union key key = { .vote = { (uint16_t)piece->cause, is_for_memory ? FOR_MEMORY : 0, 0,
				    0 } };

	account->ns[piece->cause][key.vote.circumstances] += ns;
	account->piece_cnts[piece->cause]++;
	account->part_ns[piece->part] += ns;
	account->task_ns[piece->task] += ns;
	account->total_ns += ns;
	account->has_pieces = true;
	for (uint32_t topic = 0; topic < ARRAY_SIZE(frames); topic++) {
		key.vote.topic = topic;
		key.vote.frames[0] = frames[topic];
		if (frames[topic])
			add_vote(account, &key, sizeof(void *), ns);
	}
	if (piece->is_appless) {
		key.vote.topic = TOPIC_APPLESS;
		key.vote.frames[0] = piece->callback;
		add_vote(account, &key, sizeof(void *), ns);
	}
	if (piece->async_stack.cnt)
		add_chain(account, &key, piece, ns);
	if (piece->stack.cnt) {
		key.vote.topic = TOPIC_STACK;
		key.vote.frames[0] = piece->culprit ?: piece->package_frame;

		size_t cnt = shorten_stack(piece, key.vote.frames[0], key.vote.frames + 1);

		add_vote(account, &key, (1 + cnt) * sizeof(void *), ns);
	}
	for (uint32_t text = 0; text < EVIDENCE_TEXT_CNT; text++) {
		char *payload = (char *)key.vote.frames;
		const char *value = piece->texts[text] ?: term_names[piece->terms[text]];

		if (!value)
			continue;
		key.vote.topic = TOPIC_TEXT + text;
		key.vote.term = piece->terms[text];
		text_copy_valid(payload, TEXT_MAX_SZ, value);
		add_vote(account, &key, strlen(payload) + 1, ns);
	}
}

static void add_circumstances(void *vote, const void *circumstances)
{
	((struct vote *)vote)->circumstances |= *(const unsigned int *)circumstances;
}

static void move_votes(struct weight_tally *into, struct weight_tally *from,
		       unsigned int circumstances)
{
	tally_move(into, from, TALLY_BUDGET_SZ, circumstances ? add_circumstances : NULL,
		   &circumstances);
}

void account_move(struct account *into, struct account *from, unsigned int circumstances)
{
	if (!from->has_pieces)
		return;
	into->has_pieces = true;
	for (size_t cause = 0; cause < CAUSE_CNT; cause++) {
		if (!from->piece_cnts[cause])
			continue;
		for (unsigned int set = 0; set < CIRCUMSTANCE_SET_CNT; set++)
			into->ns[cause][set | circumstances] += from->ns[cause][set];
		into->piece_cnts[cause] += from->piece_cnts[cause];
	}
	for (size_t part = 0; part < PART_CNT; part++)
		into->part_ns[part] += from->part_ns[part];
	for (size_t task = 0; task < TASK_KIND_CNT; task++)
		into->task_ns[task] += from->task_ns[task];
	into->total_ns += from->total_ns;
	move_votes(&into->votes, &from->votes, circumstances);
	move_votes(&into->stacks, &from->stacks, circumstances);
	move_votes(&into->chains, &from->chains, circumstances);
	account_clear(from);
}

void account_clear(struct account *account)
{
	if (!account->has_pieces)
		return;
	tally_clear(&account->votes);
	tally_clear(&account->stacks);
	tally_clear(&account->chains);
	*account = (struct account){ 0 };
}
