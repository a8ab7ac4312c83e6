/*
 * No symbol describes a page's record, and its fields move in every release. So each is recognised
 * by what it holds in the old space, whose list always has several pages.
 */
#include "symbols/v8/census/pages.h"

#define SPACE_SEARCH_CNT 32
#define SPACE_ID 16
#define RECORD_WORD_CNT 40
/* The fields other than the list's links lie within this many words. */
#define RECORD_HEAD_CNT 16
#define PAGE_HEADER_MAX_SZ (16 * KIB)
#define PAGE_RECORD 8
#define OS_PAGE_SZ (4 * KIB)
#define LARGE_PAGE_MAX_SZ (UINT64_C(1) << 32)
#define CHECKED_PAGE_CNT 8

struct page_record {
	uint64_t words[RECORD_WORD_CNT];
};

static bool read_record(const struct v8_heap_view *view, uint64_t address, struct page_record *out)
{
	return v8_is_pointer(address + 1) && !v8_view_is_near_stack(view, address) &&
	       process_read(view->process, address, out, sizeof(*out));
}

static bool find_word(const struct page_record *record, uint64_t value, uint16_t *index)
{
	for (*index = 0; *index < RECORD_HEAD_CNT; (*index)++)
		if (record->words[*index] == value)
			return true;
	return false;
}

static uint64_t page_of(uint64_t address)
{
	return address - address % V8_PAGE_SZ;
}

static bool is_page_of(const struct v8_heap_view *view, uint64_t page, uint64_t record)
{
	return v8_is_pointer(page + 1) &&
	       (page == record || process_read_word(view->process, page + PAGE_RECORD) == record);
}

/* The area starts with an object, soon after the page's start, and ends on a boundary. */
static bool find_area(struct v8_heap_view *view, uint64_t address, const struct page_record *record)
{
	struct v8_page_layout *layout = &view->pages;
	struct v8_heap_object first;
	uint64_t start = 0, end = 0;

	for (uint16_t i = 0; i < RECORD_HEAD_CNT && !start; i++) {
		uint64_t word = record->words[i], head[2];

		if (word % V8_PAGE_SZ && word % V8_PAGE_SZ <= PAGE_HEADER_MAX_SZ &&
		    is_page_of(view, page_of(word), address) &&
		    process_read(view->process, word, head, sizeof(head)) &&
		    v8_view_describe(view, word, head, &first)) {
			start = word;
			layout->area_start = i;
		}
	}
	for (uint16_t i = 0; i < RECORD_HEAD_CNT && start && !end; i++) {
		uint64_t word = record->words[i];

		if (word > start && word <= page_of(start) + V8_PAGE_SZ && word % OS_PAGE_SZ == 0) {
			end = word;
			layout->area_end = i;
		}
	}
	layout->is_apart = page_of(start) != address;
	return end != 0;
}

/* The link to the next record is followed by the link back. */
static bool find_next(struct v8_heap_view *view, uint64_t address, const struct page_record *record)
{
	struct v8_page_layout *layout = &view->pages;
	struct page_record next;

	for (layout->next = 0; layout->next < RECORD_WORD_CNT - 1; layout->next++)
		if (!record->words[layout->next + 1] &&
		    read_record(view, record->words[layout->next], &next) &&
		    next.words[layout->next + 1] == address &&
		    next.words[layout->owner] == record->words[layout->owner])
			return true;
	return false;
}

bool v8_pages_derive(struct v8_heap_view *view)
{
	struct v8_page_layout *layout = &view->pages;
	uint64_t space = view->layout.old_spaces[0], words[SPACE_SEARCH_CNT];

	if (!process_read(view->process, space, words, sizeof(words)))
		return false;
	for (layout->first_page = 0; layout->first_page < SPACE_SEARCH_CNT; layout->first_page++) {
		uint64_t address = words[layout->first_page];
		struct page_record record;

		if (!read_record(view, address, &record) ||
		    !find_word(&record, view->layout.heap, &layout->heap) ||
		    !find_word(&record, space, &layout->owner) ||
		    !find_area(view, address, &record) || !find_next(view, address, &record))
			continue;

		v8_page_list pages = { 0 };
		bool fits = v8_pages_of_space(view, space, CHECKED_PAGE_CNT, &pages);

		array_free(&pages);
		return fits;
	}
	return false;
}

bool v8_pages_of_space(const struct v8_heap_view *view, uint64_t space, size_t max_cnt,
		       v8_page_list *out)
{
	const struct v8_page_layout *layout = &view->pages;
	uint64_t address =
		process_read_word(view->process, space + layout->first_page * V8_WORD_SZ);
	bool is_large = space == view->layout.large_space || space == view->layout.new_large_space;
	uint64_t previous = 0;

	for (size_t cnt = 0; address && cnt < max_cnt; cnt++) {
		struct page_record record;

		/* The link back also rules out a cycle. */
		if (!read_record(view, address, &record) ||
		    record.words[layout->heap] != view->layout.heap ||
		    record.words[layout->owner] != space ||
		    record.words[layout->next + 1] != previous)
			return false;

		struct v8_page page = { record.words[layout->area_start],
					record.words[layout->area_end], is_large };

		if (page.start % V8_WORD_SZ || page.end <= page.start ||
		    page.end - page.start > (is_large ? LARGE_PAGE_MAX_SZ : V8_PAGE_SZ))
			return false;
		*array_push(out) = page;
		previous = address;
		address = record.words[layout->next];
	}
	return true;
}

enum v8_generation v8_page_generation(const struct v8_heap_view *view, uint64_t start)
{
	const struct v8_page_layout *layout = &view->pages;
	const struct process *process = view->process;
	struct page_record record;

	if (!v8_is_pointer(start + 1) || v8_view_is_near_stack(view, start) ||
	    !read_record(view,
			 layout->is_apart ? process_read_word(process, start + PAGE_RECORD) : start,
			 &record) ||
	    record.words[layout->heap] != view->layout.heap ||
	    page_of(record.words[layout->area_start]) != start)
		return GENERATION_NONE;

	uint64_t owner = record.words[layout->owner];

	/* The objects of the young large space stay where they are. */
	if (owner == view->layout.new_large_space)
		return GENERATION_OLD;
	for (size_t i = 0; i < view->layout.old_space_cnt; i++)
		if (owner == view->layout.old_spaces[i])
			return GENERATION_OLD;
	/* Each half of the new space is a space of its own, with the same id. */
	return owner && (uint32_t)process_read_word(process, owner + SPACE_ID) ==
				       (uint32_t)process_read_word(process, view->layout.new_space +
										    SPACE_ID)
		       ? GENERATION_YOUNG
		       : GENERATION_NONE;
}
