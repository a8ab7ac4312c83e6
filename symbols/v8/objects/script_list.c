/* Finds a Script by its id, in the list that the Isolate keeps of them. */
#include "symbols/v8/objects/scripts.h"

#define WINDOW_CNT ((size_t)512)
/* What one search may read: entries, most of them cleared, and the Scripts behind them. */
#define WINDOWS_MAX 512
#define SCRIPTS_MAX 4096
/* A script compiled in the background joins the list slightly out of id order. */
#define DISORDER_CNT ((size_t)128)

struct script_search {
	struct v8_memory *memory;
	struct v8_array list;
	int32_t id;
	size_t window_cnt, script_cnt;
	uint64_t window[WINDOW_CNT];
	size_t window_start, window_end;
};

bool v8_script_read(struct v8_memory *memory, uint64_t tagged, int32_t id, struct v8_object *out)
{
	return v8_object_read_as(memory, tagged, memory->layout->types.script, out) &&
	       v8_smi(out, memory->layout->script.id) == id;
}

static bool load_window(struct script_search *search, size_t start)
{
	size_t cnt = MIN(search->list.cnt - start, WINDOW_CNT);

	search->window_start = search->window_end = start;
	if (search->window_cnt++ >= WINDOWS_MAX ||
	    !process_read(search->memory->process, search->list.address + start * V8_WORD_SZ,
			  search->window, cnt * V8_WORD_SZ))
		return false;
	search->window_end += cnt;
	return true;
}

/* The index of the first live Script from `at` on; `end` if there is none before that. */
static size_t next_script(struct script_search *search, size_t at, size_t end,
			  struct v8_object *out)
{
	for (; at < end && search->script_cnt < SCRIPTS_MAX; at++) {
		if ((at < search->window_start || at >= search->window_end) &&
		    !load_window(search, at))
			break;

		uint64_t entry = search->window[at - search->window_start];

		search->script_cnt += v8_is_pointer(entry);
		if (v8_object_read_as(search->memory, entry, search->memory->layout->types.script,
				      out))
			return at;
	}
	return end;
}

static bool scan(struct script_search *search, size_t at, size_t end, struct v8_object *out)
{
	for (; (at = next_script(search, at, end, out)) < end; at++)
		if (v8_smi(out, search->memory->layout->script.id) == search->id)
			return true;
	return false;
}

bool v8_script_list_find(struct v8_isolate *isolate, int32_t id, struct v8_object *out)
{
	struct script_search search = { .memory = &isolate->memory, .id = id };

	if (!v8_isolate_scripts(isolate, &search.list))
		return false;

	size_t low = 0, high = search.list.cnt;

	while (low < high) {
		size_t middle = low + (high - low) / 2,
		       at = next_script(&search, middle, high, out);
		int32_t seen =
			at < high ? v8_smi(out, search.memory->layout->script.id) : INT32_MAX;

		if (at < high && seen == id)
			return true;
		if (seen < id)
			low = at + 1;
		else
			high = middle;
	}
	return scan(&search, low - MIN(low, DISORDER_CNT), MIN(low + DISORDER_CNT, search.list.cnt),
		    out);
}
