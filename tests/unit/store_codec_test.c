/* Events to records and back, and records that no encoder made. */
#include <unistr.h>

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/recording/format/codec.h"

#define START_NS 5000
#define EVENT_CNT 600

static const char *const texts[] = { "", "a", "</script>", "\033[2J", "größe", "/app/index.js" };

struct maker {
	struct seeded random;
	struct catalog *catalog;
	const struct frame *frames[8];
	struct histogram histogram;
};

static size_t kind_cnt(void)
{
	enum event_kind kind = 0;

	while (event_layout(kind).cnt)
		kind++;
	return kind;
}

/* All but stacks and histograms. */
static void fill_plainly(struct seeded *random, struct layout layout, void *object)
{
	for (const struct field *field = layout.fields; field < layout.fields + layout.cnt;
	     field++) {
		uint8_t *place = (uint8_t *)object + field->offset;
		uint64_t number = seeded_next(random) >> seeded_below(random, 64);

		if (field->type == FIELD_CHOICE)
			number %= field->last_choice + 1;
		if (field->type == FIELD_TIME)
			number %= STORED_TIME_MAX_NS;
		if (field->type <= FIELD_CHOICE)
			memcpy(place, &number, field->sz);
		if (field->type == FIELD_TEXT || (field->type == FIELD_TEXT_OR_NULL && number % 4))
			*(const char **)place = texts[seeded_below(random, ARRAY_SIZE(texts))];
	}
}

static struct stored_event *make_event(struct maker *maker)
{
	struct seeded *random = &maker->random;
	struct stored_event stored = { .event = { seeded_below(random, kind_cnt()),
						  seeded_below(random, STORED_TIME_MAX_NS),
						  .tid = (pid_t)seeded_below(random, 3) } };
	struct layout layout = event_layout(stored.event.kind);
	struct frame draft = { 0 };

	stored.event.pid = (pid_t)seeded_below(random, 2);
	stored.event.process_start_ticks = seeded_below(random, 2);
	fill_plainly(random, layout, &stored);
	fill_plainly(random, frame_layout(), &draft);
	memmove(maker->frames + 1, maker->frames, sizeof(maker->frames) - sizeof(void *));
	maker->frames[0] = catalog_frame(maker->catalog, &draft);
	maker->histogram.counts[seeded_below(random, HISTOGRAM_BUCKET_CNT)] = seeded_next(random);
	for (const struct field *field = layout.fields; field < layout.fields + layout.cnt;
	     field++) {
		uint8_t *place = (uint8_t *)&stored + field->offset;

		if (field->type == FIELD_STACK)
			*(struct stack *)place =
				(struct stack){ maker->frames,
						seeded_below(random, ARRAY_SIZE(maker->frames)) };
		if (field->type == FIELD_HISTOGRAM)
			*(const struct histogram **)place = &maker->histogram;
	}
	return stored_event_copy(&stored);
}

struct stream {
	struct catalog *catalog;
	struct stored_event *events[EVENT_CNT];
	struct bytes bytes;
};

static int make_stream(void **state)
{
	struct stream *stream = must_calloc(1, sizeof(*stream));
	struct maker maker = { { 1 }, .catalog = catalog_new() };
	struct encoder *encoder = encoder_new(START_NS);

	for (size_t i = 0; i < ARRAY_SIZE(maker.frames); i++)
		maker.frames[i] = i % 2 ? frame_gap() : frame_unnamed(FRAME_JS);
	for (size_t i = 0; i < EVENT_CNT; i++) {
		stream->events[i] = make_event(&maker);
		encoder_put(encoder, stream->events[i], &stream->bytes);
	}
	encoder_free(encoder);
	stream->catalog = maker.catalog;
	*state = stream;
	return 0;
}

static int free_stream(void **state)
{
	struct stream *stream = *state;

	for (size_t i = 0; i < EVENT_CNT; i++)
		free(stream->events[i]);
	array_free(&stream->bytes);
	catalog_free(stream->catalog);
	free(stream);
	return 0;
}

/* Returns how many came, each of which must be the stream's own. */
static size_t decode_start(const struct stream *stream, size_t sz)
{
	struct cursor records = { stream->bytes.items, stream->bytes.items + sz, false };
	struct decoder *decoder = decoder_new(START_NS, stream->catalog);
	const struct stored_event *got;
	size_t cnt = 0;

	while ((got = decoder_next(decoder, &records))) {
		const struct stored_event *expected = stream->events[cnt++];

		assert_int_equal(got->event.time_ns, expected->event.time_ns);
		assert_int_equal(got->event.process_start_ticks,
				 expected->event.process_start_ticks);
		assert_int_equal(stored_event_fingerprint(got), stored_event_fingerprint(expected));
	}
	decoder_free(decoder);
	return cnt;
}

static void every_kind_comes_back_whole(void **state)
{
	const struct stream *stream = *state;

	assert_int_equal(decode_start(stream, stream->bytes.cnt), EVENT_CNT);
}

static void skimming_leaves_the_other_events_as_they_are(void **state)
{
	const struct stream *stream = *state;
	const uint64_t until_ns = STORED_TIME_MAX_NS / 2;
	struct cursor records = { stream->bytes.items, stream->bytes.items + stream->bytes.cnt,
				  false };
	struct decoder *decoder = decoder_new(START_NS, stream->catalog);
	size_t passed_cnt = 0;

	decoder_skim(decoder, until_ns);

	const struct stored_event *got = decoder_next(decoder, &records);

	for (size_t i = 0; i < EVENT_CNT; i++) {
		const struct stored_event *expected = stream->events[i];

		if (got && got->event.time_ns == expected->event.time_ns) {
			assert_int_equal(stored_event_fingerprint(got),
					 stored_event_fingerprint(expected));
			got = decoder_next(decoder, &records);
		} else {
			assert_true(expected->event.time_ns < until_ns);
			assert_int_not_equal(expected->event.kind, EVENT_STALL);
			passed_cnt++;
		}
	}
	assert_true(passed_cnt > 0);
	assert_int_equal(decoder_unknown_cnt(decoder), 0);
	decoder_free(decoder);
}

static void a_cut_stream_gives_a_start_of_its_events(void **state)
{
	const struct stream *stream = *state;
	struct seeded random = { 2 };

	for (int round = 0; round < 100; round++)
		assert_true(decode_start(stream, seeded_below(&random, stream->bytes.cnt)) <
			    EVENT_CNT);
}

static void assert_texts_are_valid(const struct stored_event *stored)
{
	struct layout layout = event_layout(stored->event.kind);

	for (const struct field *field = layout.fields; field < layout.fields + layout.cnt;
	     field++) {
		if (field->type != FIELD_TEXT && field->type != FIELD_TEXT_OR_NULL)
			continue;

		const char *text = *(const char *const *)field_in(field, stored);

		assert_true(text ? !u8_check((const uint8_t *)text, strlen(text))
				 : field->type == FIELD_TEXT_OR_NULL);
	}
}

/* A checksum keeps such bytes from the decoder, unless they were made on purpose. */
static void flipped_bytes_give_only_events_that_analysis_can_take(void **state)
{
	const struct stream *stream = *state;
	struct seeded random = { 3 };

	for (int round = 0; round < 200; round++) {
		uint8_t *bytes = must_copy(stream->bytes.items, stream->bytes.cnt);
		struct cursor records = { bytes, bytes + stream->bytes.cnt, false };
		struct decoder *decoder = decoder_new(START_NS, stream->catalog);
		struct analysis *analysis = analysis_new((struct stall_listener){ 0 });
		const struct stored_event *got;

		seeded_damage(&random, bytes, stream->bytes.cnt, 1 + seeded_below(&random, 8));
		while ((got = decoder_next(decoder, &records))) {
			assert_texts_are_valid(got);
			if (got->event.kind != EVENT_RUN)
				analysis_accept(analysis, &got->event);
		}
		report_free(analysis_finish(analysis));
		decoder_free(decoder);
		free(bytes);
	}
}

static void what_a_later_version_adds_is_passed_over(void **state)
{
	/* clang-format off */
	static const uint8_t bytes[] = {
		15, 2, 0xff, 0xff, /* a new sort of definition */
		TAG_LANE, 4, 120, 7, 7, 0, /* a lane of a new kind */
		TAG_LANE, 5, EVENT_GC, 7, 7, 0, 99, /* one that says more */
		TAG_FIRST_EVENT, 3, 20, 1, 9, /* 10 ns on */
		TAG_FIRST_EVENT + 1, 3, 20, 0x20, 99, /* a new kind of collection */
		TAG_FIRST_EVENT + 1, 5, 20, 0x70, 42, GC_SCAVENGE, 99, /* a new field */
	};
	/* clang-format on */
	struct cursor records = { bytes, bytes + sizeof(bytes), false };
	struct decoder *decoder = decoder_new(START_NS, NULL);
	const struct stored_event *got = decoder_next(decoder, &records);

	(void)state;
	assert_non_null(got);
	assert_int_equal(got->event.time_ns, START_NS + 30);
	assert_int_equal(got->event.gc.duration_ns, 42);
	assert_int_equal(got->event.gc.kind, GC_SCAVENGE);
	assert_null(decoder_next(decoder, &records));
	assert_false(records.failed);
	assert_int_equal(decoder_unknown_cnt(decoder), 2);
	decoder_free(decoder);
}

#if __has_builtin(__builtin_clear_padding)
#define clear_padding __builtin_clear_padding
#else
#define clear_padding(object) (print_message("only gcc can tell padding from a field\n"), skip())
#endif

static void assert_covered(struct layout layout, uint8_t *object, size_t sz, const char *name)
{
	for (size_t i = 0; i < layout.cnt; i++)
		memset(object + layout.fields[i].offset, 0, layout.fields[i].sz);
	for (size_t at = 0; at < sz; at++)
		if (object[at])
			fail_msg("%s has a field at byte %zu that store/schema.c does not list",
				 name, at);
}

#define ASSERT_STORED(kind, member)                                                            \
	do {                                                                                   \
		struct stored_event stored;                                                    \
		memset(&stored, 0, sizeof(stored));                                            \
		memset(&stored.event.member, 0xff, sizeof(stored.event.member));               \
		clear_padding(&stored.event.member);                                           \
		assert_covered(event_layout(kind), (uint8_t *)&stored, sizeof(stored), #kind); \
	} while (0)
#define CASE_OF(kind, member)                \
	case kind:                           \
		ASSERT_STORED(kind, member); \
		break

static void no_field_is_forgotten(void **state)
{
	struct frame frame;

	(void)state;
	memset(&frame, 0xff, sizeof(frame));
	clear_padding(&frame);
	assert_covered(frame_layout(), (uint8_t *)&frame, sizeof(frame), "a frame");
	for (enum event_kind each = 0; each < kind_cnt(); each++) {
		switch (each) {
			CASE_OF(EVENT_RUN, run);
			CASE_OF(EVENT_PROCESS, process);
			CASE_OF(EVENT_PROCESS_EXIT, exit);
			CASE_OF(EVENT_LOOP, loop);
			CASE_OF(EVENT_LOOP_END, context_id);
			CASE_OF(EVENT_SAMPLE, sample);
			CASE_OF(EVENT_WAIT, wait);
			CASE_OF(EVENT_STALL, stall);
			CASE_OF(EVENT_WAKE_DELAY, wake_delay);
			CASE_OF(EVENT_CHILD, child);
			CASE_OF(EVENT_GC, gc);
			CASE_OF(EVENT_INTERVAL, interval);
			CASE_OF(EVENT_HEAP, heap);
			CASE_OF(EVENT_COUNTER, counter);
			CASE_OF(EVENT_LOSS, lost_cnt);
			CASE_OF(EVENT_WARNING, warning);
			CASE_OF(EVENT_WATERMARK, context_id);
			CASE_OF(EVENT_LAG, lag);
			CASE_OF(EVENT_SLOW_IO, slow_io);
			CASE_OF(EVENT_OWN_PAUSE, own_pause);
			CASE_OF(EVENT_PROBE, probe);
			CASE_OF(EVENT_MEMORY, memory);
			CASE_OF(EVENT_SPAN, span);
			CASE_OF(EVENT_SPAN_COUNTS, span_counts);
			CASE_OF(EVENT_FULL_POOL, full_pool);
			CASE_OF(EVENT_REQUEST_PART, request_part);
			CASE_OF(EVENT_REQUEST, request);
			CASE_OF(EVENT_BLAME, blame);
			CASE_OF(EVENT_ROUTE, route);
			CASE_OF(EVENT_TRAFFIC, traffic);
			CASE_OF(EVENT_BLIND, blind);
			CASE_OF(EVENT_FOOTPRINT, footprint);
			CASE_OF(EVENT_WRITE_QUEUE, write_queue);
			CASE_OF(EVENT_ALLOCATION, allocation);
			CASE_OF(EVENT_EXHAUSTION, exhaustion);
			CASE_OF(EVENT_POOL, pool);
			CASE_OF(EVENT_SUSPENDED, suspended);
			CASE_OF(EVENT_CALLS, calls);
			CASE_OF(EVENT_REQUEST_CALLS, call_use);
			CASE_OF(EVENT_ROUTE_CALLS, call_use);
			CASE_OF(EVENT_IDLE_LINKS, idle_links);
			CASE_OF(EVENT_CENSUS, census);
			CASE_OF(EVENT_CENSUS_CLASS, census_class);
			CASE_OF(EVENT_CENSUS_HOLDER, census_holder);
			CASE_OF(EVENT_CENSUS_LINK, census_link);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_comes_back_whole),
		cmocka_unit_test(skimming_leaves_the_other_events_as_they_are),
		cmocka_unit_test(a_cut_stream_gives_a_start_of_its_events),
		cmocka_unit_test(flipped_bytes_give_only_events_that_analysis_can_take),
		cmocka_unit_test(what_a_later_version_adds_is_passed_over),
		cmocka_unit_test(no_field_is_forgotten),
	};

	return cmocka_run_group_tests(tests, make_stream, free_stream);
}
