#include "symbols/v8/census/frontier.h"

#include "bpf/arch/machine.h"

/* No two objects start within the same 16 bytes. That makes 8 MB of marks for a gigabyte. */
#define MARKED_SZ 16
#define AREA_TOP 8
#define QUEUE_FIRST_CAPACITY ((size_t)1024)
#define QUEUE_LONG_CNT ((size_t)1 << 17)
#define QUEUE_MAX_CNT ((size_t)1 << 19)

struct v8_page_marks {
	enum v8_generation generation;
	uint32_t young_round; /* in which that was found */
	uint64_t highest; /* up to where a young page was filled before its blocks were cached */
	uint64_t bits[];
};

#define MARK_BITS_SZ (V8_PAGE_SZ / MARKED_SZ / 8)

/* A scavenge may free a young page, or take a new one, so only an old one is known for good. */
static struct v8_page_marks *find_marks(struct v8_frontier *frontier, uint64_t page)
{
	struct v8_page_marks *marks = (void *)(uintptr_t)word_table_get(&frontier->pages, page);

	if (marks &&
	    (marks->generation == GENERATION_OLD || marks->young_round == frontier->young_round))
		return marks;
	if (!page || (!marks && frontier->pages.cnt >= V8_PAGES_MAX))
		return NULL;

	enum v8_generation generation = v8_page_generation(frontier->view, page);

	free(marks);
	marks = must_calloc(1, sizeof(*marks) + (generation == GENERATION_NONE ? 0 : MARK_BITS_SZ));
	marks->generation = generation;
	marks->young_round = frontier->young_round;
	word_table_put(&frontier->pages, page, (uintptr_t)marks);
	return marks;
}

/* NULL unless it is a strong pointer into this heap. */
static struct v8_page_marks *marks_of(struct v8_frontier *frontier, uint64_t word)
{
	uint64_t page = word - word % V8_PAGE_SZ;

	if ((word & 7) != 1 || word >= USER_ADDRESS_END)
		return NULL;
	if (page != frontier->last_page) {
		struct v8_page_marks *marks = find_marks(frontier, page);

		frontier->last_page = page;
		frontier->last_marks = marks && marks->generation != GENERATION_NONE ? marks : NULL;
	}
	return frontier->last_marks;
}

static uint64_t *word_of_mark(struct v8_page_marks *marks, uint64_t word, uint64_t *bit)
{
	size_t index = word % V8_PAGE_SZ / MARKED_SZ;

	*bit = UINT64_C(1) << index % 64;
	return &marks->bits[index / 64];
}

/* The new space is filled in order, so its other pages that hold objects are full. */
static uint64_t filled_up_to(const struct v8_heap_view *view, uint64_t word)
{
	uint64_t area = view->layout.young_area;
	uint64_t top = area ? process_read_word(view->process, area + AREA_TOP) : word;

	return top / V8_PAGE_SZ == word / V8_PAGE_SZ ? MAX(top, word) : word | (V8_PAGE_SZ - 1);
}

enum v8_claim v8_frontier_claim(struct v8_frontier *frontier, uint64_t word)
{
	struct v8_page_marks *marks = marks_of(frontier, word);
	uint64_t bit, *bits = marks ? word_of_mark(marks, word, &bit) : NULL;

	if (!bits)
		return CLAIM_NONE;
	if (*bits & bit)
		return CLAIM_TAKEN;
	*bits |= bit;
	if (marks->generation == GENERATION_OLD)
		return CLAIM_OLD;
	/* It may be newer than the cached block, where a dead object would then pass for it. */
	if (word > marks->highest) {
		v8_view_drop_block(frontier->view, marks->highest);
		marks->highest = filled_up_to(frontier->view, word);
	}
	return CLAIM_YOUNG;
}

void v8_frontier_unmark(struct v8_frontier *frontier, uint64_t word)
{
	struct v8_page_marks *marks = marks_of(frontier, word);
	uint64_t bit, *bits = marks ? word_of_mark(marks, word, &bit) : NULL;

	if (bits)
		*bits &= ~bit;
}

bool v8_frontier_is_marked(struct v8_frontier *frontier, uint64_t word, bool or_young)
{
	struct v8_page_marks *marks = marks_of(frontier, word);
	uint64_t bit, *bits = marks ? word_of_mark(marks, word, &bit) : NULL;

	return bits && ((*bits & bit) || (or_young && marks->generation == GENERATION_YOUNG));
}

void v8_frontier_forget_young(struct v8_frontier *frontier)
{
	frontier->young_round++;
	frontier->young.cnt = frontier->last_page = 0;
	frontier->last_marks = NULL;
}

void v8_frontier_release(struct v8_frontier *frontier)
{
	for (size_t i = 0; i < frontier->pages.capacity; i++)
		free((void *)(uintptr_t)frontier->pages.slots[i].value);
	word_table_release(&frontier->pages);
	free(frontier->old.items);
	free(frontier->young.items);
	*frontier = (struct v8_frontier){ .view = frontier->view,
					  .young_round = frontier->young_round };
}

/* It is full, so the items before the first are its last ones. */
static void grow(struct v8_step_queue *queue)
{
	size_t capacity = MAX(2 * queue->capacity, QUEUE_FIRST_CAPACITY);

	queue->items = must_realloc(queue->items, capacity, sizeof(*queue->items));
	memcpy(queue->items + queue->capacity, queue->items, queue->first * sizeof(*queue->items));
	queue->capacity = capacity;
}

void v8_frontier_push(struct v8_frontier *frontier, enum v8_claim claim, struct v8_step step)
{
	struct v8_step_queue *queue = claim == CLAIM_YOUNG ? &frontier->young : &frontier->old;

	if (queue->cnt == QUEUE_MAX_CNT) {
		frontier->has_overflowed = true;
		return;
	}
	if (queue->cnt == queue->capacity)
		grow(queue);
	queue->items[(queue->first + queue->cnt++) & (queue->capacity - 1)] = step;
}

bool v8_step_pop(struct v8_step_queue *queue, struct v8_step *out)
{
	if (!queue->cnt)
		return false;
	if (--queue->cnt >= QUEUE_LONG_CNT) {
		*out = queue->items[(queue->first + queue->cnt) & (queue->capacity - 1)];
	} else {
		*out = queue->items[queue->first];
		queue->first = (queue->first + 1) & (queue->capacity - 1);
	}
	return true;
}
