#include "symbols/v8/census/census.h"

#include <errno.h>

#include "symbols/v8/census/tracer.h"
#include "symbols/v8/census/walker.h"

/* A pass that starts again as a full collection ends has the most time that it can get. */
#define EXACT_ATTEMPTS 2
#define FALL_ATTEMPTS 4
/* A change of one part in this many of the heap may be a miss. */
#define MISSED_DIVISOR 10
#define LEAP_FACTOR 4

struct pass_times {
	uint32_t cnt;
	uint64_t first_ns, last_ns; /* their middles */
	uint64_t duration_ns; /* of the last */
};

struct v8_census {
	struct v8_heap_view *view;
	struct v8_classes *classes;
	struct v8_paths paths;
	struct v8_top_levels top_levels;
	struct pass_times walks, traces;
	uint32_t first_full_gc_cnt;
	uint64_t stored_bytes;
	bool is_rough; /* the trace under way */
	bool is_first_rough, is_last_rough;
};

int v8_census_open(const struct v8_heap_source *source, const struct v8_offsets *offsets,
		   struct v8_census **out, struct diag *d)
{
	struct v8_heap_view *view;
	int err = v8_view_open(source, &view, d);

	if (err)
		return err;
	view->reads_through_full_gcs = true;

	struct v8_classes *classes = v8_classes_new(view, offsets);

	if (!classes) {
		v8_view_free(view);
		return diag_fail(d, -ENOTSUP, "it does not describe the properties of its objects");
	}
	*out = must_new(struct v8_census, .view = view, .classes = classes);
	v8_paths_init(&(*out)->paths, classes);
	return 0;
}

void v8_census_free(struct v8_census *census)
{
	if (!census)
		return;
	array_free(&census->top_levels.found);
	word_table_release(&census->top_levels.repeated);
	v8_paths_release(&census->paths);
	v8_classes_free(census->classes);
	v8_view_free(census->view);
	free(census);
}

/* `start_ns` is when the attempt that got through began. */
static bool make_pass(struct v8_census *census, int (*pass)(struct v8_census *), uint64_t *start_ns)
{
	int err = -EAGAIN;

	for (int attempt = 0; err == -EAGAIN && attempt <= EXACT_ATTEMPTS; attempt++) {
		census->view->reads_through_full_gcs = attempt == EXACT_ATTEMPTS;
		*start_ns = clock_now_ns();
		err = pass(census);
	}
	v8_view_rest(census->view);
	return !err;
}

static void note_pass(struct pass_times *times, uint64_t start_ns)
{
	times->duration_ns = clock_now_ns() - start_ns;
	times->last_ns = start_ns + times->duration_ns / 2;
	times->first_ns = times->cnt++ ? times->first_ns : times->last_ns;
}

static bool count_stored(void *context, const struct v8_heap_object *object, const uint64_t *words,
			 size_t word_cnt)
{
	struct v8_census *census = context;

	if (census->view->is_stale)
		v8_view_refresh(census->view);

	uint32_t class = v8_classes_sort(census->classes, object, words, word_cnt).class;
	struct v8_tally *tally = &v8_classes_all(census->classes)[class].tally;

	tally->cnt++;
	tally->bytes += object->sz;
	return true;
}

static int walk(struct v8_census *census)
{
	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++)
		v8_classes_all(census->classes)[i].tally = (struct v8_tally){ 0 };
	return v8_walk(census->view, &(struct v8_visitor){ count_stored, census });
}

bool v8_census_walk(struct v8_census *census)
{
	struct v8_class *all = v8_classes_all(census->classes);
	uint64_t start_ns;

	if (!make_pass(census, walk, &start_ns))
		return false;
	note_pass(&census->walks, start_ns);
	if (census->walks.cnt == 1)
		census->first_full_gc_cnt = census->view->full_gc_cnt;
	census->stored_bytes = 0;
	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++) {
		v8_series_add(&all[i].stored, census->walks.cnt == 1, all[i].tally.cnt,
			      all[i].tally.bytes);
		census->stored_bytes += all[i].tally.bytes;
	}
	return true;
}

static int trace(struct v8_census *census)
{
	return v8_trace(census->view, census->classes, &census->paths, &census->top_levels,
			&census->is_rough);
}

static uint64_t tallied_bytes(const struct v8_census *census)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++)
		bytes += v8_classes_all(census->classes)[i].tally.bytes;
	return bytes;
}

/* By a leap from the first reading to the second, which the third does not continue. */
static bool first_trace_missed_much(const struct v8_census *census, uint64_t bytes)
{
	const struct v8_series *whole = &census->paths.all[ROOT_PATH].series;
	uint64_t leap_bytes = saturating_sub(whole->bytes, whole->first_bytes);

	return census->traces.cnt == 2 && leap_bytes > whole->bytes / MISSED_DIVISOR &&
	       leap_bytes > LEAP_FACTOR * saturating_sub(bytes, whole->bytes);
}

static void forget_first_trace(struct v8_census *census)
{
	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++)
		v8_series_restart(&v8_classes_all(census->classes)[i].reached);
	for (struct v8_path *path = census->paths.all; path < census->paths.all + census->paths.cnt;
	     path++) {
		v8_series_restart(&path->series);
		path->first_entry_cnt = path->series.extra;
	}
	census->traces.cnt = 1;
	census->traces.first_ns = census->traces.last_ns;
}

/*
 * What only a promise or a timer holds is missed if it changes hands just as the trace comes by. So
 * a steep fall is believed only if it is seen again and again.
 */
bool v8_census_trace(struct v8_census *census)
{
	struct v8_class *all = v8_classes_all(census->classes);
	uint64_t last_bytes = census->paths.all[ROOT_PATH].series.bytes, start_ns;

	for (int attempt = 1;; attempt++) {
		if (!make_pass(census, trace, &start_ns))
			return false;
		if (attempt == FALL_ATTEMPTS ||
		    tallied_bytes(census) >= last_bytes - last_bytes / MISSED_DIVISOR)
			break;
	}
	if (first_trace_missed_much(census, tallied_bytes(census)))
		forget_first_trace(census);
	note_pass(&census->traces, start_ns);
	*(census->traces.cnt == 1 ? &census->is_first_rough : &census->is_last_rough) =
		census->is_rough;
	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++) {
		v8_series_add(&all[i].reached, census->traces.cnt == 1, all[i].tally.cnt,
			      all[i].tally.bytes);
		all[i].external_bytes = all[i].tally.extra;
	}
	v8_paths_finish_trace(&census->paths, census->traces.cnt == 1);
	return true;
}

uint64_t v8_census_stored_bytes(const struct v8_census *census)
{
	return census->stored_bytes;
}

static void add_series(struct census_figures *sum, const struct v8_series *series)
{
	sum->cnt += series->cnt;
	sum->earlier_cnt += series->first_cnt;
	sum->bytes += series->bytes;
	sum->earlier_bytes += series->first_bytes;
}

static struct census_event summary_of(const struct v8_census *census, uint64_t swapped_bytes)
{
	const struct v8_heap_view *view = census->view;
	const struct pass_times *readings = census->traces.cnt ? &census->traces : &census->walks;
	bool is_rough = census->is_first_rough || census->is_last_rough || swapped_bytes;
	struct census_event summary = {
		.basis = !census->traces.cnt ? CENSUS_UPPER_BOUND
			 : is_rough	     ? CENSUS_ROUGH
					     : CENSUS_REACHABLE,
		.reading_cnt = readings->cnt,
		.window_ns = readings->last_ns - readings->first_ns,
		.full_gc_cnt = view->full_gc_cnt - census->first_full_gc_cnt,
		.limit_bytes = view->layout.limit
				       ? process_read_word(view->process, view->layout.limit)
				       : 0,
		.swapped_bytes = swapped_bytes,
		.walk_ns = census->walks.duration_ns,
		.trace_ns = census->traces.duration_ns,
	};

	for (size_t i = 0; i < v8_classes_cnt(census->classes); i++) {
		const struct v8_class *class = &v8_classes_all(census->classes)[i];

		add_series(&summary.stored, &class->stored);
		add_series(&summary.total, census->traces.cnt ? &class->reached : &class->stored);
	}
	return summary;
}

bool v8_census_result(struct v8_census *census, struct v8_function_namer namer,
		      uint64_t swapped_bytes, struct heap_census *out)
{
	const struct v8_census_parts parts = { census->classes, &census->paths, namer };

	if (!census->walks.cnt)
		return false;
	out->time_ns = MAX(census->walks.last_ns, census->traces.last_ns);
	out->summary = summary_of(census, swapped_bytes);
	v8_list_classes(&parts, out);
	if (census->traces.cnt)
		v8_list_holders(&parts, out);
	return true;
}
