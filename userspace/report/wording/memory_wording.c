#include "userspace/report/wording/memory_wording.h"

#include <ctype.h>
#include <math.h>

#include "userspace/analysis/advice/advice.h"
#include "userspace/report/wording/census_wording.h"
#include "userspace/report/wording/wording.h"

#define RATE_MAX 1e18

#define NAMES_IT "it names what grows, who holds it and the line that makes it, with no pause"

static const struct area_words {
	enum term area;
	const char *subject;
	const char *place; /* a sentence on where that is; may be NULL */
	const char *fix; /* NULL: that depends on who holds it */
} areas[] = {
	{ TERM_HEAP, "the heap", NULL, NULL },
	{ TERM_BUFFERS, "memory in Buffers",
	  "That is outside the heap, where --max-old-space-size sets no limit.", NULL },
	{ TERM_WRITE_QUEUE, "memory",
	  "It is writes queued behind a slow peer: {queuedBytes} for {peer}.",
	  "Heed backpressure: when write() returns false, wait for 'drain', or use "
	  "stream.pipeline(). Close a connection whose writableLength stays high." },
	{ TERM_NATIVE, "native memory", "That is outside the heap, and V8 knows nothing of it.",
	  "Look for native objects that are never closed, such as zlib streams, TLS contexts and "
	  "those of addons. If there are none, malloc may be fragmenting: try "
	  "MALLOC_ARENA_MAX=2, or jemalloc." },
};

static const struct limit_words {
	enum term limit;
	const char *size, *death; /* the second is a sentence */
	const char *remedy;
} limits[] = {
	{ TERM_HEAP, "reached its heap limit[ of {limitBytes}]",
	  "V8 could not allocate[, with {heapUsedBytes} on the heap when last read].",
	  "If it is all needed, raise --max-old-space-size." },
	{ TERM_CGROUP, "was killed for lack of memory, at its cgroup's limit[ of {limitBytes}]",
	  "The kernel's OOM killer ended it[, with {rssBytes} resident when last read].",
	  "If it is all needed, raise the container's memory limit, and keep "
	  "--max-old-space-size well under that." },
	{ TERM_HOST, "was killed for lack of memory",
	  "The kernel's OOM killer ended it[, with {rssBytes} resident when last read]. No "
	  "cgroup limit was seen.",
	  "If it is all needed, give the host more memory." },
	{ TERM_ALLOCATOR, "was refused memory by the system",
	  "The system refused V8 more memory[, with {rssBytes} resident when last read].",
	  "Check its limits on address space and data (ulimit -v, -d), vm.overcommit_memory and "
	  "vm.max_map_count." },
	{ TERM_OTHER, "was killed for lack of memory",
	  "The kernel's OOM killer ended it[, with {rssBytes} resident when last read][, well "
	  "under its cgroup's limit of {limitBytes}].",
	  "The kernel's log (dmesg) says whether the cgroup or the host ran out." },
};

struct figure format_growth_rate(double bytes_per_s)
{
	return format_figure("%s%s/s", bytes_per_s <= -1 ? "-" : "+",
			     format_bytes((uint64_t)MIN(fabs(bytes_per_s), RATE_MAX)).text);
}

static const struct area_words *area_of(const struct blame *blame)
{
	for (size_t i = 0; i < ARRAY_SIZE(areas); i++)
		if (areas[i].area == blame->evidence.terms[EVIDENCE_AREA])
			return &areas[i];
	return NULL;
}

static const struct limit_words *limit_of(const struct blame *blame)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(limits) &&
	       limits[i].limit != blame->evidence.terms[EVIDENCE_LIMIT])
		i++;
	return &limits[i];
}

static bool is_fatal(const struct blame *blame)
{
	return blame->cause == CAUSE_OUT_OF_MEMORY;
}

static bool is_only_suspected(const struct blame *blame)
{
	return !is_fatal(blame) && !blame->evidence.numbers[EVIDENCE_SURVIVED_BYTES];
}

/* Adds nothing if the pattern is NULL, or lacks its evidence. */
static void add_phrase(char **text, const char *separator, const char *pattern,
		       const struct blame *blame)
{
	char *phrase = pattern ? phrase_fill(pattern, &blame->evidence) : NULL;

	*text = *text ? format_join(*text, separator, phrase) : phrase;
}

static char *capitalised(char *text)
{
	text[0] = (char)toupper((unsigned char)text[0]);
	return text;
}

char *memory_wording_size(const struct blame *blame, enum loop_role role)
{
	const struct area_words *area = area_of(blame);
	char *text;

	if (is_fatal(blame)) {
		text = must_strdup(role == LOOP_WORKER ? "a worker" : "the process");
		add_phrase(&text, " ", limit_of(blame)->size, blame);
		return text;
	}
	text = must_format("%s%s %s", area ? area->subject : "memory",
			   role == LOOP_WORKER ? " of a worker" : "",
			   is_only_suspected(blame) ? "is rising" : "grows");
	add_phrase(&text, " ", "by {growthBytesPerSecond}/s", blame);
	if (is_only_suspected(blame))
		return format_append(&text, ", which may be a leak or only garbage");
	add_phrase(&text, ", and reaches ",
		   blame->evidence.terms[EVIDENCE_LIMIT] == TERM_CGROUP
			   ? "the cgroup's limit in {timeLeftMs}"
			   : "its limit in {timeLeftMs}",
		   blame);
	return text;
}

char *memory_wording_headline(const struct blame *blame, enum loop_role role)
{
	char *text = memory_wording_size(blame, role);

	return is_fatal(blame)
		       ? format_join(must_strdup("Out of memory:"), " ", format_append(&text, "."))
		       : capitalised(format_append(&text, "."));
}

static char *word_course(const struct blame *blame, const struct area_words *area)
{
	char *text = capitalised(
		must_format("%s %s", area->subject, is_fatal(blame) ? "had grown" : "grew"));

	add_phrase(&text, "", "[ from {fromBytes}][ to {toBytes}][ in {overMs}]", blame);
	if (is_fatal(blame))
		add_phrase(&text, ", ", "by {growthBytesPerSecond}/s", blame);
	else if (area->area != TERM_NATIVE)
		add_phrase(&text, ", and ", "{survivedBytes} survived the last full collection",
			   blame);
	format_append(&text, ".");
	if (!is_fatal(blame))
		add_phrase(&text, " ", "The limit is {limitBytes}.", blame);
	add_phrase(&text, " ", area->place, blame);
	if (area->area != TERM_WRITE_QUEUE)
		add_phrase(
			&text, " ",
			"Writes to {peer} are stuck; how much waits behind them could not be read.",
			blame);
	return text;
}

char *memory_wording_explain(const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;
	const struct area_words *area = area_of(blame);
	char *text = NULL;

	if (is_fatal(blame))
		add_phrase(&text, "",
			   evidence->texts[EVIDENCE_SEEN]
				   ? "It ended while it was collecting a full heap."
				   : limit_of(blame)->death,
			   blame);
	if (area)
		text = text ? format_join(text, " ", word_course(blame, area))
			    : word_course(blame, area);
	else if (is_fatal(blame))
		format_append(&text, " No growth was seen before that.");
	if (!text)
		return must_strdup(cause_wordings[blame->cause]->explanation);
	if (is_only_suspected(blame))
		add_phrase(
			&text, " ",
			"That is too short a time to tell a leak from garbage or warming up.[ The "
			"process has had {earlierPeakBytes} resident before, which is more.][ A "
			"leak "
			"would reach the limit in {timeLeftMs}.]",
			blame);
	if (evidence->census)
		text = format_join(text, " ", census_wording_headline(evidence->census, NULL));
	add_phrase(&text, " ", "This line allocated {keptPercent}% of what was kept.", blame);
	return text;
}

static char *advice_for_growth(const struct blame *blame)
{
	const struct area_words *area = area_of(blame);
	const struct heap_census *census = blame->evidence.census;

	if (area && area->fix)
		return must_strdup(area->fix);
	if (census)
		return census_wording_advice(census, census_leak(census) ?: census->holders.items);
	if (is_fatal(blame))
		return must_strdup(cause_wordings[blame->cause]->advice);
	return must_strdup(is_only_suspected(blame)
				   ? "Run `loopscope heap PID`: it counts only what is reachable, "
				     "and names who holds it, with no pause."
				   : "Find what retains it with `loopscope heap PID`: " NAMES_IT
				     ".");
}

/* Where memory went all at once, or to another process. */
static const char *advice_without_growth(const struct blame *blame)
{
	const uint64_t *numbers = blame->evidence.numbers;

	if (blame->evidence.terms[EVIDENCE_LIMIT] != TERM_HEAP)
		return "Look for one very large allocation, or for another process that took the "
		       "memory.";
	return heap_is_near_limit(numbers[EVIDENCE_HEAP_USED], numbers[EVIDENCE_LIMIT_BYTES])
		       ? cause_wordings[blame->cause]->advice
		       : "Look for one very large array, Map or string, and work in parts.";
}

char *memory_wording_advice(const struct blame *blame, enum loop_role role)
{
	bool has_own_limit =
		role == LOOP_WORKER && blame->evidence.terms[EVIDENCE_LIMIT] == TERM_HEAP;
	const char *remedy = has_own_limit ? "If it is all needed, raise " WORKER_HEAP_LIMIT "."
					   : limit_of(blame)->remedy;

	if (is_only_suspected(blame))
		return format_join(
			advice_for_growth(blame), " ",
			must_strdup("To tell whether it lasts, watch for longer: -d 2m."));
	if (!is_fatal(blame))
		return advice_for_growth(blame);
	return format_join(area_of(blame) ? advice_for_growth(blame)
					  : must_strdup(advice_without_growth(blame)),
			   " ", must_strdup(remedy));
}
